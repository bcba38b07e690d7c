// What a name means in a file: its own declarations, those of the modules that it uses, and features and settings.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/op_table.hpp"
#include "patterns/syntax/rule.hpp"

namespace rewrite {

/// The shipped module that keeps what files of version 1 could call.
constexpr std::string_view kFrozenModule = "version_1";

struct Module {
  std::string name;  ///< as `core.shapes` for a shipped one, and otherwise empty
  int version = 1;
  std::unordered_map<std::string_view, Function*> functions;  ///< with named patterns and analyses
  std::vector<const Module*> uses;
};

class Modules {
 public:
  /// `shipped_as` is the path of the shipped file that it is or stands in for, or empty.
  void add(const SourceFile& file, int version, std::string_view shipped_as);
  void use(const SourceFile& user, const SourceFile& used) { modules_[&user].uses.push_back(&modules_[&used]); }
  /// Uses a shipped module, or all in a folder. `span` is in the file that says so.
  void use(std::string_view name, Span span);

  /// In the file of its span. Each throws if that contradicts an earlier declaration.
  void declare(Function& function);
  void declare(const Capability& capability);

  /// A place in no known file counts as version 1.
  [[nodiscard]] const Module& at(Span place) const;
  /// Null if none is shipped under that name.
  [[nodiscard]] const Module* shipped(std::string_view name) const;
  [[nodiscard]] bool has_unversioned_functions() const { return !unversioned_.functions.empty(); }

  /// Null if the name means no function, pattern or analysis at that place. Throws if it could mean two.
  [[nodiscard]] Function* find(std::string_view name, Span place) const;
  /// All names for which `find` gives something there, sorted.
  [[nodiscard]] std::vector<std::string_view> names(Span place) const;
  /// Says how to reach a function of that name that another module has. Empty if none has one.
  [[nodiscard]] std::string way_to(std::string_view name) const;

  [[nodiscard]] const std::map<std::string_view, const Capability*>& capabilities() const { return capabilities_; }
  /// Throws unless a feature, or else a setting, of that name is declared. Null where nothing has to be.
  const Capability* require(std::string_view name, bool is_setting, Span place, const OpTable& ops) const;
  /// The same, and a setting's value must be of its type.
  void check(const CapabilityUse& use, const OpTable& ops) const;

 private:
  [[nodiscard]] std::vector<const Module*> seen_from(const Module& module) const;

  std::unordered_map<const SourceFile*, Module> modules_;
  std::map<std::string_view, const Module*> shipped_;
  Module unversioned_;  ///< the one namespace of all files of version 1
  std::map<std::string_view, const Capability*> capabilities_;
};

}  // namespace rewrite
