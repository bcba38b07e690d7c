#include "backends/ethos_u/turning.hpp"

#include "ir/order.hpp"
#include "passes/layout.hpp"

namespace rewrite {

bool is_better_turned(Graph& graph, const Target& target) {
  if (target.costs.empty()) return false;
  const Shape upright{0, 1, 2, 3};
  const Shape turned{0, 2, 1, 3};
  std::int64_t saving = 0;
  for (const NodeId node : topological_order(graph)) {
    const OpDef& op = graph.op(node);
    if (!target.costs.contains(&op) || op.has(Trait::AnyLayout) || graph.result_count(node) != 1 ||
        graph.type(graph.result(node)).rank() != 4)
      continue;
    saving += target.layout_cost(graph, node, upright) - target.layout_cost(graph, node, turned);
  }
  // At worst, every input and output needs one more transposition.
  for (const Input& input : graph.inputs()) saving -= transposition_cost(graph.type(input.value));
  for (const Output& output : graph.outputs()) saving -= transposition_cost(graph.type(graph.value_of(output)));
  return saving > 0;
}

}  // namespace rewrite
