#include "ir/graph.hpp"
#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {

void verify(const Graph& graph) {
  std::size_t operands = 0;
  std::size_t uses = 0;
  for (NodeId node{0}; node < graph.next_node(); ++node.index) {
    if (!graph.is_live(node)) continue;
    for (const ValueId operand : graph.operands(node)) {
      if (!graph.is_live(graph.producer(operand))) throw error("{} uses an erased value", describe(graph, node));
      ++operands;
    }
    for (const ValueId value : graph.results(node)) {
      for (std::uint32_t use = graph.values_[value.index].first_use; use != Graph::kNoUse;
           use = graph.uses_[use].next) {
        if (graph.operands_[use] != value) throw error("the uses of {} are listed wrongly", describe(graph, node));
        ++uses;
      }
    }
  }
  if (operands != uses) throw error("the graph has {} operands, but lists {} uses", operands, uses);

  for (const NodeId node : topological_order(graph)) {
    const OpDef& op = graph.op(node);
    if (!op.infers_types()) continue;
    const std::vector<Type> inferred =
        graph.infer({op, graph.stored_arguments(node), graph.operand_types(node)}, graph.operands(node));
    if (inferred != graph.result_types(node)) {
      throw error("{} gives {}, but is said to give {}", describe(graph, node), to_string(inferred),
                  to_string(graph.result_types(node)));
    }
  }
}

}  // namespace rewrite
