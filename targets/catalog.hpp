// Finding a target by its name, by a TOSA string, or in a file.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "patterns/library.hpp"
#include "targets/target.hpp"

namespace rewrite {

/// The files of `targets/descriptors`, as built into the program.
const std::vector<SourceFile>& shipped_descriptor_files();

class TargetCatalog {
 public:
  /// Holds the shipped descriptors. The rules in a descriptor file are added to `library`.
  explicit TargetCatalog(Library& library);

  /// `notes` receives what the user should know about how the name was taken.
  [[nodiscard]] Target find(const std::string& name, std::vector<std::string>* notes = nullptr);
  /// The last target in a descriptor's text.
  [[nodiscard]] Target from_text(const std::string& file_name, std::string text);

  /// Those whose name starts with `+` are fragments of TOSA strings.
  [[nodiscard]] const std::deque<Descriptor>& descriptors() const { return descriptors_; }

 private:
  /// A descriptor as a name gives it, such as `ethos-u55-64`.
  struct Named {
    const Descriptor* descriptor = nullptr;
    std::optional<std::int64_t> variant;
  };

  [[nodiscard]] TargetParser parser();
  [[nodiscard]] Target last_after(std::size_t count, const std::string& file_name);
  [[nodiscard]] Descriptor from_tosa_string(const std::string& name, std::vector<std::string>* notes) const;
  [[nodiscard]] const Descriptor* lookup(std::string_view name, const Descriptor* except = nullptr) const;
  [[nodiscard]] Error no_such_target(std::string_view name) const;
  [[nodiscard]] Named lookup_with_variant(std::string_view name, const Descriptor* except = nullptr) const;
  [[nodiscard]] Named parent_of(const Descriptor& descriptor, const Descriptor::Parent& parent);
  void collect_lineage(Named named, std::vector<Named>& lineage, int depth);
  [[nodiscard]] Target resolve(Named named);

  Library& library_;
  std::deque<Descriptor> descriptors_;
  std::deque<Descriptor> composed_;  ///< from TOSA strings
};

}  // namespace rewrite
