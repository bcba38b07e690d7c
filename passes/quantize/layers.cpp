#include "passes/quantize/layers.hpp"

#include "ir/order.hpp"

namespace rewrite {

NodeId fused_writer(const Graph& graph, ValueId value, const std::function<bool(ValueId)>& is_rounded) {
  const NodeId writer = graph.producer(value);
  const bool is_fused = graph.op(writer).name == "clamp" && !is_rounded(graph.operands(writer).front());
  return is_fused ? graph.producer(graph.operands(writer).front()) : writer;
}

void assign_layers(const Graph& graph, const IdMap<ValueId, OriginId>& input_layers, std::vector<Rounding>& roundings) {
  IdMap<ValueId, Rounding*> by_value;
  for (Rounding& rounding : roundings) by_value[rounding.value] = &rounding;
  const std::vector<NodeId> order = topological_order(graph);
  IdMap<ValueId, OriginId> first_reader;
  for (const NodeId node : order) {
    for (const ValueId operand : graph.operands(node)) {
      if (!first_reader.get(operand)) first_reader[operand] = graph.origin_id(node);
    }
  }
  const auto operand_of = [&](ValueId value) { return graph.operands(graph.producer(value)).front(); };
  const auto layer_of = [&](const Rounding& rounding) {
    if (rounding.exact) return first_reader.get(rounding.value);
    const ValueId exact = operand_of(operand_of(rounding.value));
    if (graph.is_input(exact))
      return input_layers.get(exact) ? input_layers.get(exact) : first_reader.get(rounding.value);
    const NodeId writer = graph.producer(exact);
    // An average keeps its operand's grid, but rounds anew.
    const bool is_exact = graph.op(writer).has(Trait::Exact) || graph.op(writer).has(Trait::Sums) ||
                          graph.op(writer).has(Trait::Rearranges);
    for (const ValueId operand : is_exact ? graph.operands(writer) : std::span<const ValueId>()) {
      const Rounding* before = by_value.get(operand);
      if (before != nullptr && before->grid == rounding.grid) return before->layer;
    }
    return graph.origin_id(fused_writer(graph, exact, [&](ValueId value) { return by_value.get(value) != nullptr; }));
  };

  std::vector<Rounding> ordered;
  for (const NodeId node : order) {
    Rounding* rounding = graph.result_count(node) == 1 ? by_value.get(graph.result(node)) : nullptr;
    if (rounding == nullptr) continue;
    if (!rounding->layer) rounding->layer = layer_of(*rounding);
    ordered.push_back(*rounding);
  }
  roundings = std::move(ordered);
}

void drop_idle_roundings(Graph& graph, std::vector<Rounding>& roundings) {
  std::erase_if(roundings, [&](const Rounding& rounding) {
    if (rounding.exact) return false;
    const NodeId again = graph.producer(rounding.value);
    const ValueId before = graph.operands(graph.producer(graph.operands(again).front())).front();
    if (&graph.prototype(graph.producer(before)) != &graph.prototype(again)) return false;
    graph.replace_uses(rounding.value, before);
    return true;
  });
  graph.erase_unused();
}

}  // namespace rewrite
