#include "ir/eval/compute.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/op_table.hpp"

namespace rewrite {

std::vector<NamedKernel> core_kernels() {
  std::vector<NamedKernel> kernels;
  for (const auto family : {movement_kernels, pointwise_kernels, quantization_kernels, reduction_kernels,
                            product_kernels, pooling_kernels}) {
    for (const NamedKernel& kernel : family()) kernels.push_back(kernel);
  }
  return kernels;
}

Tensor run_op(std::string_view op, const std::vector<Tensor>& operands, const std::vector<Attr>& attributes) {
  Graph graph;
  std::vector<Attr> arguments;
  arguments.reserve(operands.size() + attributes.size());
  for (const Tensor& operand : operands) arguments.emplace_back(graph.add_constant(operand));
  arguments.insert(arguments.end(), attributes.begin(), attributes.end());
  return evaluate_node(graph, graph.add(builtin_op(op), std::move(arguments)), operands).front();
}

}  // namespace rewrite
