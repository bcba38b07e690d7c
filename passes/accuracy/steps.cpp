#include "passes/accuracy/steps.hpp"

#include <algorithm>

#include <range/v3/view/reverse.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"

namespace rewrite {

std::vector<Step> steps_of(const Graph& quantized, std::span<const Rounding> roundings) {
  const Graph& graph = quantized;
  IdMap<NodeId, const Rounding*> by_node;
  for (const Rounding& rounding : roundings) by_node[graph.producer(rounding.value)] = &rounding;
  const std::vector<NodeId> order = topological_order(graph);
  IdMap<NodeId, bool> is_needed;
  IdMap<ValueId, bool> is_read_later;
  std::vector<Step> steps;
  for (const NodeId node : order | ranges::views::reverse) {
    const bool is_output = graph.result_count(node) == 0;
    if (!is_output && (!is_needed.get(node) || graph.is_input(graph.result(node)))) continue;
    Step step{node, {}, by_node.get(node)};
    if (step.rounding == nullptr || !step.rounding->exact) {
      const NodeId reader = step.rounding != nullptr ? graph.producer(graph.operands(node).front()) : node;
      step.operands.assign(graph.operands(reader).begin(), graph.operands(reader).end());
    }
    for (const ValueId operand : step.operands) {
      is_needed[graph.producer(operand)] = true;
      if (!is_read_later.get(operand)) step.last_reads.push_back(operand);
      is_read_later[operand] = true;
    }
    steps.push_back(std::move(step));
  }
  std::ranges::reverse(steps);
  return steps;
}

std::vector<Tensor> run_step(const Graph& quantized, const Step& step, const std::vector<Tensor>& operands,
                             bool rounds) {
  if (step.rounding == nullptr) return evaluate_node(quantized, step.node, operands);
  if (step.rounding->exact) return {rounds ? evaluate_constant(quantized, step.rounding->value) : step.rounding->exact};
  if (!rounds) return operands;
  const NodeId to_codes = quantized.producer(quantized.operands(step.node).front());
  return evaluate_node(quantized, step.node, evaluate_node(quantized, to_codes, operands));
}

}  // namespace rewrite
