#include "ir/order.hpp"

#include <unordered_map>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

enum class Visit : std::uint8_t { NotYet, Open, Done };

/// Depth first, with a stack of its own, because a graph can be millions of nodes deep.
template <typename States, typename Stop>
void append_after_operands(const Graph& graph, NodeId root, States& states, const Stop& stop,
                           std::vector<NodeId>& order) {
  struct Frame {
    NodeId node;
    std::uint32_t next_operand;
  };
  if (states[root.index] != Visit::NotYet) return;
  states[root.index] = Visit::Open;
  std::vector<Frame> stack{{root, 0}};
  while (!stack.empty()) {
    Frame& top = stack.back();
    const std::span<const ValueId> operands = graph.operands(top.node);
    if (top.next_operand == operands.size()) {
      states[top.node.index] = Visit::Done;
      order.push_back(top.node);
      stack.pop_back();
      continue;
    }
    const ValueId operand = operands[top.next_operand++];
    if (stop(operand)) continue;
    const NodeId producer = graph.producer(operand);
    Visit& state = states[producer.index];
    if (state == Visit::Open) throw error("the graph has a cycle through {}", describe(graph, producer));
    if (state == Visit::NotYet) {
      state = Visit::Open;
      stack.push_back({producer, 0});
    }
  }
}

bool writes_in_place(const Graph& graph) {
  for (NodeId node{0}; node < graph.next_node(); ++node.index) {
    if (graph.is_live(node) && graph.op(node).has(Trait::InPlace)) return true;
  }
  return false;
}

}  // namespace

std::vector<NodeId> topological_order(const Graph& graph) {
  std::vector<NodeId> order;
  order.reserve(graph.live_nodes());
  std::vector<Visit> states(graph.next_node().index);
  const auto append = [&](NodeId node) {
    append_after_operands(graph, node, states, [](ValueId) { return false; }, order);
  };
  for (const Input& input : graph.inputs()) append(graph.producer(input.value));
  if (writes_in_place(graph)) {
    for (NodeId node{0}; node < graph.next_node(); ++node.index) {
      if (graph.is_live(node)) append(node);
    }
  }
  for (const Output& output : graph.outputs()) append(output.node);
  return order;
}

std::vector<NodeId> cone_of(const Graph& graph, std::span<const ValueId> roots,
                            const std::function<bool(ValueId)>& stop) {
  std::vector<NodeId> order;
  std::unordered_map<std::uint32_t, Visit> states;  // a cone is often tiny beside its graph
  for (const ValueId root : roots) {
    if (!stop(root)) append_after_operands(graph, graph.producer(root), states, stop, order);
  }
  return order;
}

std::string describe(const Graph& graph, NodeId node) {
  const Origin* origin = graph.origin(node);
  return origin != nullptr ? to_string(*origin) : graph.op(node).name;
}

void GraphCopier::copy(NodeId node) {
  // Every order lists inputs and outputs in their own order, so a cursor finds their entries.
  if (inputs_copied_ < from_.inputs().size() && from_.producer(from_.inputs()[inputs_copied_].value) == node) {
    const Input& input = from_.inputs()[inputs_copied_++];
    map(input.value, to_.add_input(input.name, from_.type(input.value), input.state));
    return;
  }
  if (outputs_copied_ < from_.outputs().size() && from_.outputs()[outputs_copied_].node == node) {
    const Output& output = from_.outputs()[outputs_copied_++];
    to_.add_output((*this)[from_.value_of(output)], output.updates);
    return;
  }
  std::vector<ValueId> operands;
  for (const ValueId operand : from_.operands(node)) operands.push_back((*this)[operand]);
  const NodeId added = to_.add_copy(from_, node, operands);
  for (std::size_t i = 0; i < from_.result_count(node); ++i) map(from_.result(node, i), to_.result(added, i));
}

std::vector<Attr> GraphCopier::arguments(NodeId node) const {
  std::vector<Attr> mapped = from_.arguments(node);
  for (Attr& argument : mapped) argument = argument.map_values([&](ValueId value) { return (*this)[value]; });
  return mapped;
}

}  // namespace rewrite
