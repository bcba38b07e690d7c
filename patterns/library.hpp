// All that is loaded from pattern files: ops, functions, rules and tests.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "ir/op_table.hpp"
#include "ir/support/bytes.hpp"
#include "patterns/file_parser.hpp"
#include "patterns/type_checker.hpp"

namespace rewrite {

/// The files of `patterns/rules`, as built into the program.
const std::vector<SourceFile>& shipped_rule_files();

/// Graphs point to its ops, so it must outlive them. Loading throws one `Error` with every mistake that it finds.
class Library {
 public:
  /// Loads the shipped files, and then `paths`. A path that ends in the name of a shipped file is read in its place.
  explicit Library(const std::vector<std::string>& paths = {});

  /// What is loaded later may use what was loaded before, and overrides its rules, functions and ops by name.
  void load_files(const std::vector<std::string>& paths, const TargetParser& parse_target = {});
  void load_text(std::string name, std::string text, const TargetParser& parse_target = {});
  /// Checks a function that no file declares, such as a descriptor's limit, and keeps it.
  const Function& adopt(Function function);

  [[nodiscard]] OpTable& ops() { return ops_; }
  [[nodiscard]] const OpTable& ops() const { return ops_; }
  /// Rules and definitions that are not overridden, in the order in which they are tried.
  [[nodiscard]] const std::vector<const Rule*>& rules() const { return rules_; }
  [[nodiscard]] std::vector<const RuleTest*> tests() const;

 private:
  struct Source {
    SourceFile file;
    Bytes contents;
    std::string real_path;  ///< empty for text that no file holds
  };

  /// Null if that file is loaded already.
  const SourceFile* open(const std::string& path);
  void load(std::vector<const SourceFile*> files, const TargetParser& parse_target);
  void declare(Declarations& batch);
  void check(Declarations& batch);
  void enlist(Declarations& batch);

  OpTable ops_;
  TypeChecker checker_{ops_};
  std::deque<Source> sources_;
  std::deque<Declarations> batches_;
  std::deque<Function> adopted_;
  std::vector<const Rule*> rules_;
};

}  // namespace rewrite
