// Runs the expressions of rules and functions.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "patterns/engine/builder.hpp"
#include "patterns/engine/matcher.hpp"

namespace rewrite {

/// One interpreter serves one application of a rule or one call, and bounds its steps.
class Interpreter {
 public:
  explicit Interpreter(Builder builder) : builder_(builder) {}

  /// Throws a `MissSignal` if a guard fails, and an `Error` with the place of any other failure.
  Attr call(const Function& function, std::span<const Attr> arguments);
  /// The same, with the PyTorch ops in it replaced by their own definitions.
  Attr call_definition(const Function& definition, std::span<const Attr> arguments);

  /// The replacement for `node` if the rule applies there. `miss` may be null. What it adds to the graph stays either
  /// way.
  std::optional<Attr> apply(const Rule& rule, NodeId node, Miss* miss);

  /// The values that the latest rule with several roots has matched.
  [[nodiscard]] const std::vector<ValueId>& roots() const { return roots_; }

  /// For the matcher: runs the clauses of a rule or a named pattern. A failure in them is a miss.
  bool passes_guards(const Function& function, Frame frame, Miss* miss);
  /// For the matcher: moves on to the next choices, at the price of some steps.
  bool retry(Choices& choices, const Pattern& pattern);
  [[nodiscard]] const Graph& graph() const { return builder_.graph; }

  /// Whether all that it did so far follows from the node's `Neighbourhood`, or from the types of a call's tensors.
  [[nodiscard]] bool stayed_local() const { return !sight_.went_outside; }
  [[nodiscard]] std::int64_t steps() const { return steps_; }

 private:
  std::optional<Attr> apply_once(const Rule& rule, NodeId node, Choices& choices, Frame frame, Miss* miss);
  Attr evaluate_result(const Function& function, Frame frame);
  Attr evaluate_with(const Expr& expr, Frame frame);
  Attr evaluate(const Expr& expr, Frame frame);
  Attr evaluate_compound(const Expr& expr, Frame frame);
  Attr run(const Function& function, Frame frame);
  bool holds(const Expr& condition, Frame frame);
  Attr evaluate_call(const Expr& expr, Frame frame);
  Attr invoke(const Expr& expr, Frame frame);
  Attr call_builtin(const Expr& expr, std::span<const Attr> arguments);
  Attr build(const OpDef& op, Frame arguments);
  Attr evaluate_comprehension(const Expr& expr, Frame frame);
  void iterate(const Expr& expr, std::size_t clause, Frame frame, std::vector<Attr>& items);
  /// Returns the guard that fails, or null. `passed` counts the clauses before it.
  const Clause* run_clauses(const Function& function, Frame frame, int& passed);
  [[nodiscard]] std::string explain_guard(const Clause& guard, Frame frame) const;
  void spend(std::int64_t steps, Span span);

  // In analysis.cpp.
  Attr fact_of(const Function& analysis, const Attr& subject);
  Facts::Entry& entry_of(const Function& analysis, ValueId value);
  Attr first_case(const Function& analysis, ValueId value);

  Builder builder_;
  bool in_definition_ = false;
  std::int64_t steps_ = 0;
  int depth_ = 0;
  Symbol rule_name_;
  OriginId origin_;
  Sight sight_;
  std::vector<ValueId> roots_;
  NodeId first_built_;  ///< while it finds a fact: the first node that it adds
};

/// The variables that an expression reads, with their values: "stride = [4,4], x = i8[1,8,8,3]".
[[nodiscard]] std::string describe_variables(const Graph& graph, const Expr& expr, std::span<const Attr> frame);

/// The node that a rewrite of `node` is about: for a `quantize`, the op whose result it quantizes; otherwise itself.
[[nodiscard]] NodeId subject_of(const Graph& graph, NodeId node);

}  // namespace rewrite
