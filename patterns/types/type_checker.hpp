// Resolves the names in rules and functions, and checks their types.
#pragma once

#include <string_view>
#include <unordered_map>

#include "ir/op_table.hpp"
#include "patterns/syntax/rule.hpp"

namespace rewrite {

class TypeChecker {
 public:
  explicit TypeChecker(const OpTable& ops) : ops_(ops) {}

  /// Makes them known, unchecked. A function hides an earlier one of its name from what is checked afterwards.
  void declare(Function& function) { functions_[function.name] = &function; }
  void declare(OpDef& op, Function& definition) { definitions_[&op] = {&op, &definition}; }

  /// Each throws an `Error` for the first mistake that it meets. A function is checked once, and before its callers.
  /// What is still unread of it is parsed first.
  void check(Function& function);
  void check(const OpDef& op);
  void check(Rule& rule);
  /// Finds the root and the phase of a rule, by the first word of its pattern. It comes before `check`.
  void check_head(Rule& rule) const;

 private:
  friend class BodyChecker;
  enum class Progress : std::uint8_t { NotYet, Started, Done };
  struct Definition {
    OpDef* op;
    Function* function;
  };

  /// Each gives the type of the result.
  AttrType check_body(Function& function);
  AttrType check_pattern_and_body(Rule& rule, AttrType result);

  const OpTable& ops_;
  std::unordered_map<std::string_view, Function*> functions_;
  std::unordered_map<const OpDef*, Definition> definitions_;
  std::unordered_map<const Function*, Progress> progress_;
  int depth_ = 0;
};

}  // namespace rewrite
