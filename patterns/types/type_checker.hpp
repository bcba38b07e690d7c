// Resolves the names in rules and functions, and checks their types.
#pragma once

#include <string_view>
#include <unordered_map>

#include "ir/op_table.hpp"
#include "patterns/syntax/rule.hpp"
#include "patterns/types/modules.hpp"

namespace rewrite {

class TypeChecker {
 public:
  TypeChecker(const OpTable& ops, const Modules& modules) : ops_(ops), modules_(modules) {}

  /// Makes it known, unchecked.
  void declare(OpDef& op, Function& definition) { definitions_[&op] = {&op, &definition}; }

  /// Each throws an `Error` for the first mistake that it meets. A function is checked once, and before its callers.
  /// What is still unread of it is parsed first.
  void check(Function& function);
  void check(const OpDef& op);
  void check(Rule& rule);
  /// Finds the roots and the phase of a rule. It comes before `check`.
  void check_head(Rule& rule) const;

 private:
  friend class BodyChecker;
  enum class Progress : std::uint8_t { NotYet, Started, Done };
  struct Definition {
    OpDef* op;
    Function* function;
  };

  /// Null if the pattern, a name with arguments, is not of a named one.
  [[nodiscard]] Function* named_pattern(const Pattern& pattern) const;
  [[nodiscard]] const OpDef& op_of(const Pattern& pattern) const;
  void add_roots(const Pattern& pattern, Rule& rule, int depth) const;
  void check_once(Function& function);
  void check_waiting_analyses();

  const OpTable& ops_;
  const Modules& modules_;
  /// An analysis states its type, so it can wait until its callers are done, and may then call them.
  std::vector<Function*> waiting_;
  int open_checks_ = 0;
  std::unordered_map<const OpDef*, Definition> definitions_;
  std::unordered_map<const Function*, Progress> progress_;
  int depth_ = 0;
};

}  // namespace rewrite
