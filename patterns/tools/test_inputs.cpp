#include "patterns/tools/test_inputs.hpp"

#include <range/v3/view/zip.hpp>

#include "ir/copier.hpp"
#include "ir/order.hpp"

namespace rewrite {

std::vector<Tensor> test_inputs(const Graph& graph, std::uint64_t seed) {
  std::vector<Tensor> inputs;
  for (const Input& input : graph.inputs()) {
    // Far from the small seeds that constants in tests are written with.
    const std::uint64_t own_seed = 1000 + (seed * graph.inputs().size()) + inputs.size();
    inputs.push_back(input.state ? input.state : random_tensor(graph.type(input.value), own_seed));
  }
  return inputs;
}

Graph with_test_inputs(const Graph& graph, std::uint64_t seed) { return with_inputs(graph, test_inputs(graph, seed)); }

Graph with_inputs(const Graph& graph, const std::vector<Tensor>& inputs) {
  Graph copy = Graph::related_to(graph);
  GraphCopier copier(graph, copy);
  for (const auto& [input, tensor] : ranges::views::zip(graph.inputs(), inputs)) {
    copier.map(input.value, copy.add_input(input.name, tensor.type(), tensor));
  }
  const std::vector<NodeId> order = topological_order(graph);
  for (const NodeId node : std::span(order).subspan(inputs.size())) copier.copy(node);
  return copy;
}

}  // namespace rewrite
