#include "ir/eval/fold.hpp"

#include <algorithm>

#include "ir/eval/defer.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/op_table.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

/// A fold may always make this much, and more only in proportion to what it reads: `repeat` could fill any flash.
constexpr std::int64_t kFreeBytes = std::int64_t{1} << 24;
constexpr std::int64_t kMostGrowth = 8;
/// How many nodes `is_static` looks through, so that asking costs constant time.
constexpr int kStaticReach = 16;

/// The `fill` that makes the value, directly or through one cast.
NodeId fill_behind(const Graph& graph, ValueId value) {
  static const OpDef& fill = builtin_op("fill");
  static const OpDef& cast = builtin_op("cast");
  NodeId node = graph.producer(value);
  if (&graph.op(node) == &cast) node = graph.producer(graph.operands(node).front());
  return &graph.op(node) == &fill ? node : NodeId();
}

bool is_static_within(const Graph& graph, ValueId value, int& reach) {
  const NodeId node = graph.producer(value);
  if (graph.constant(value) != nullptr) return true;
  if (graph.is_input(value) || --reach < 0 || !can_evaluate(graph.op(node))) return false;
  const std::span<const ValueId> operands = graph.operands(node);
  return std::all_of(operands.begin(), operands.end(),
                     [&](ValueId each) { return is_static_within(graph, each, reach); });
}

bool is_worth_folding(const Graph& graph, NodeId node) {
  std::int64_t stored = 0;
  std::int64_t made = 0;
  for (const ValueId operand : graph.operands(node)) {
    (graph.constant(operand) != nullptr ? stored : made) += graph.type(operand).bytes();
  }
  for (const Type type : graph.result_types(node)) made = std::max(made, type.bytes());
  return made <= std::max(kFreeBytes, kMostGrowth * stored);
}

}  // namespace

bool is_constant(const Graph& graph, ValueId value) {
  return graph.constant(value) != nullptr || fill_behind(graph, value);
}

bool is_static(const Graph& graph, ValueId value) {
  int reach = kStaticReach;
  return is_static_within(graph, value, reach);
}

bool is_splat(const Graph& graph, ValueId value) {
  if (fill_behind(graph, value)) return graph.type(value).size() > 0;
  return is_static(graph, value) && graph.type(value).bytes() <= kFreeBytes &&
         evaluate_constant(graph, value).is_splat();
}

Attr first_element(const Graph& graph, ValueId value) {
  if (graph.type(value).size() == 0) throw error("{} has no elements", to_string(graph.type(value)));
  const NodeId fill = fill_behind(graph, value);
  if (!fill) return evaluate_constant(graph, value).at(0);
  const Attr filled =
      Tensor::filled(Type(graph.type(graph.result(fill)).dtype(), {}), graph.argument(fill, "value")).at(0);
  return Tensor::filled(Type(graph.type(value).dtype(), {}), filled).at(0);
}

std::optional<std::vector<ValueId>> try_fold(Graph& graph, NodeId node) {
  const OpDef& op = graph.op(node);
  for (const ValueId operand : graph.operands(node)) {
    if (!is_constant(graph, operand)) return std::nullopt;
  }
  // A PyTorch op is folded through its definition, which may hold a lazy op.
  if (op.has(Trait::Lazy) || op.vocabulary == Vocabulary::Framework || !can_evaluate(op)) return std::nullopt;
  if (graph.result_count(node) == 0 || is_constant(graph, graph.result(node)) || !is_worth_folding(graph, node)) {
    return std::nullopt;
  }

  std::vector<Tensor> results;
  try {
    std::vector<Tensor> operands;
    for (const ValueId operand : graph.operands(node)) operands.push_back(evaluate_constant(graph, operand));
    const Tensor deferred = defer_node(graph, node, operands);
    results = deferred ? std::vector{deferred} : evaluate_node(graph, node, operands);
  } catch (const Error&) {
    return std::nullopt;  // such as a division by zero: the model fails if it ever gets there, and not before
  }
  std::vector<ValueId> constants;
  constants.reserve(results.size());
  for (Tensor& result : results) constants.push_back(graph.add_constant(std::move(result)));
  return constants;
}

}  // namespace rewrite
