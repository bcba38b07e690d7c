#include "passes/sample_values.hpp"

#include <utility>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {

void SampleValues::compute(std::span<const ValueId> values) {
  if (const std::function<std::vector<Tensor>()> sample = std::exchange(sample_, {})) {
    const std::vector<Tensor> inputs = sample();
    for (const auto& [input, tensor] : ranges::views::zip(graph_.inputs(), inputs)) contents_[input.value] = tensor;
  }
  const auto is_known = [&](ValueId value) { return static_cast<bool>(contents_.get(value)); };
  for (const NodeId node : cone_of(graph_, values, is_known)) {
    std::vector<Tensor> operands;
    for (const ValueId operand : graph_.operands(node)) operands.push_back(contents_.get(operand));
    const std::vector<Tensor> results = evaluate_node(graph_, node, operands);
    for (const auto& [position, result] : ranges::views::enumerate(results))
      contents_[graph_.result(node, position)] = result;
  }
}

std::vector<Tensor> SampleValues::of(std::span<const ValueId> values) try {
  compute(values);
  std::vector<Tensor> tensors;
  for (const ValueId value : values) tensors.push_back(contents_.get(value));
  return tensors;
} catch (const Error&) {
  return {};
}

}  // namespace rewrite
