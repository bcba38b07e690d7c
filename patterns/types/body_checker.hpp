// Checks the patterns and expressions inside one function or rule, and gives each variable a slot as it goes.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "patterns/types/type_checker.hpp"

namespace rewrite {

class BodyChecker {
 public:
  /// The names in `function` are those of its file.
  BodyChecker(TypeChecker& outer, Function& function)
      : outer_(outer), function_(function), version_(outer.modules_.at(function.span).version) {}

  std::uint32_t bind(std::string_view name, AttrType type);
  /// Returns the number of operand orders to try.
  std::uint32_t check_whole_pattern(Pattern& pattern, AttrType type);
  /// The pattern, if it has one, the clauses and the result.
  AttrType check_body();
  void check_named_pattern();

 private:
  struct Variable {
    std::string_view name;
    std::uint32_t slot;
    AttrType type;
  };

  [[nodiscard]] const Variable* find(std::string_view name) const;
  void note_look_around(std::optional<Span> place);

  // In pattern_checker.cpp.
  void check(Pattern& pattern, AttrType type);
  void check_parts(Pattern& pattern, AttrType type);
  void check_variable(Pattern& pattern, AttrType type);
  void check_call_pattern(Pattern& pattern);
  void check_either(Pattern& pattern, AttrType type);
  void check_every(Pattern& pattern);
  void check_roots(Pattern& pattern);
  void make_lists(Pattern& pattern, std::size_t outer);
  [[nodiscard]] std::optional<std::uint32_t> known_tensor_in(const Pattern& pattern, std::size_t outer) const;

  void check(Clause& clause);
  void check_condition(Expr& expr);
  AttrType check(Expr& expr);
  AttrType check_in_scope(Expr& expr);
  AttrType check_list(Expr& expr);
  AttrType check_name(Expr& expr);
  void resolve_callee(Expr& expr);
  AttrType check_call(Expr& expr);
  AttrType check_with(Expr& expr);
  std::optional<AttrType> check_capability(Expr& expr);

  TypeChecker& outer_;
  Function& function_;
  int version_;
  std::vector<Variable> scope_;
  std::vector<Variable> of_other_sides_;  ///< what earlier sides of the enclosing `|` have bound
  std::uint32_t slots_ = 0;
  std::uint32_t orders_ = 1;
};

[[nodiscard]] AttrType type_of_literal(const Attr& literal);

/// Puts the arguments of a call or a pattern in the order of the parameters; `absent(i)` stands in for one left out.
template <typename Node, typename Absent>
void order_arguments(std::vector<Node>& given, std::string_view callee, const std::vector<Param>& params, Span span,
                     bool open, const Absent& absent) {
  if (given.size() == params.size() && std::ranges::all_of(given, [](const Node& n) { return n.label.empty(); })) {
    return;
  }
  ArgumentBinder binder(callee, params);
  std::vector<Node> ordered(params.size());
  Span blamed = span;
  try {
    for (Node& argument : given) {
      blamed = argument.span;
      const std::size_t param = binder.next(argument.label);
      ordered[param] = std::move(argument);
    }
    blamed = span;
    for (std::size_t i = 0; i < params.size(); ++i) {
      if (!open && !binder.is_given(i)) ordered[i] = absent(*params[i].default_value);
    }
  } catch (const Error& failure) {
    throw failure.at(blamed);
  }
  given = std::move(ordered);
}

}  // namespace rewrite
