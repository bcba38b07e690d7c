// A pattern file or a descriptor that is being worked on, loaded as far as its mistakes allow.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "targets/catalog.hpp"

namespace rewrite {

/// What is read in place of the files on disk, by their real paths.
using UnsavedTexts = std::map<std::string, std::string>;

class OpenRules {
 public:
  /// `earlier` are loaded before it. A file in a copy of the shipped folders is read with that copy's rules.
  OpenRules(const std::string& path, const std::vector<std::string>& earlier, const UnsavedTexts& unsaved);

  [[nodiscard]] const Library& library() const { return *library_; }
  [[nodiscard]] const std::vector<Diagnostic>& errors() const { return errors_; }
  /// The shipped ones too, if the file has a target.
  [[nodiscard]] const std::deque<Descriptor>& descriptors() const;
  [[nodiscard]] const std::vector<SourceFile>& shipped() const {
    return shipped_.empty() ? shipped_rule_files() : shipped_;
  }
  /// Null if it couldn't be read.
  [[nodiscard]] const SourceFile* file() const { return file_; }
  /// The folder that holds that copy, with a slash at its end, or empty.
  [[nodiscard]] const std::string& top_folder() const { return top_folder_; }

 private:
  void load_shipped(const std::string& path, const Library::Reader& read);
  void load_targets(const std::string& path);
  void noting_errors(const std::function<void()>& action);

  std::string top_folder_;
  std::deque<Bytes> shipped_texts_;
  std::vector<SourceFile> shipped_;
  std::optional<Library> library_;
  std::optional<TargetCatalog> catalog_;
  const SourceFile* file_ = nullptr;
  std::vector<Diagnostic> errors_;
};

}  // namespace rewrite
