#include "patterns/check/open_results.hpp"

#include <algorithm>
#include <cmath>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/order.hpp"

namespace rewrite::check {
namespace {

template <typename Predicate>
bool any_element(const Tensor& tensor, const Predicate& holds) {
  const Tensor reals = cast(tensor, DType::F64);
  const std::span<const double> elements = reals.data<double>();
  return std::ranges::any_of(elements, holds);
}

bool is_finite(const Tensor& tensor) {
  return !is_float(tensor.dtype()) || !any_element(tensor, [](double x) { return !std::isfinite(x); });
}

bool leaves_range(const Tensor& values, DType dtype) {
  return any_element(values, [&](double x) {
    return !(x > static_cast<double>(lowest_integer(dtype)) - 1 && x < static_cast<double>(highest_integer(dtype)) + 1);
  });
}

/// Runs integer arithmetic again in f64. Terms are summed by magnitude, since they may come in any order.
bool overflows(const Graph& graph, NodeId node, std::span<const Tensor> operands, DType dtype) {
  const OpDef& op = graph.op(node);
  const bool sums = op.has(Trait::Sums);
  // It is what `sum` is lowered to, and so promises no order either.
  if (op.vocabulary == Vocabulary::Tosa && sums && !op.has(Trait::Multiplies)) {
    const Tensor magnitudes = run_op("abs", {cast(operands.front(), DType::F64)});
    return leaves_range(run_op("sum", {magnitudes}, {std::vector<Attr>{graph.argument(node, "axis")}}), dtype);
  }
  // A bias that fills half of the dtype leaves a TOSA convolution no room for its terms.
  if (op.vocabulary == Vocabulary::Tosa && op.find_param("bias"))
    return any_element(operands.back(),
                       [&](double bias) { return 2 * std::fabs(bias) > static_cast<double>(highest_integer(dtype)); });
  if (op.vocabulary != Vocabulary::Core || !(sums || op.has(Trait::MayOverflow))) return false;
  Graph wide;
  std::vector<Attr> arguments = graph.stored_arguments(node);
  for (auto&& [argument, param] : ranges::views::zip(arguments, op.params)) {
    argument = argument.map_values([&](ValueId position) {
      const Tensor& operand = operands[position.index];
      if (param.name == "indices") return wide.add_constant(operand);
      return wide.add_constant(sums ? run_op("abs", {cast(operand, DType::F64)}) : cast(operand, DType::F64));
    });
  }
  return leaves_range(evaluate_constant(wide, wide.apply(op, std::move(arguments))), dtype);
}

/// Whether a function gives an infinity away from its poles, which lie at 0 and ±1.
bool exceeds_floats(std::span<const Tensor> operands, const Tensor& result) {
  Tensor exceeds = run_op("equal", {run_op("abs", {result}), Tensor::filled(result.type(), INFINITY)});
  for (const Tensor& operand : operands) {
    const Tensor size = run_op("abs", {cast(operand, DType::F64)});
    const Tensor is_pole = run_op("equal", {size, run_op("mul", {size, size})});
    exceeds = run_op("bit_and", {exceeds, run_op("bit_not", {is_pole})});
  }
  return any_element(exceeds, [](double each) { return each != 0; });
}

bool is_open_inside(const Graph& graph, NodeId node, std::span<const Tensor> operands) {
  Graph definition;
  std::vector<Attr> arguments = graph.stored_arguments(node);
  for (Attr& argument : arguments)
    argument = argument.map_values([&](ValueId position) { return definition.add_constant(operands[position.index]); });
  for (const ValueId result : graph.op(node).expand(definition, arguments, false)) definition.add_output(result);
  return has_open_result(definition, {}, false);
}

/// Whether PyTorch or TOSA would leave this result open, or it depends on the order of operations.
bool is_open(const Graph& graph, NodeId node, std::span<const Tensor> operands, const Tensor& result) {
  const OpDef& op = graph.op(node);
  if (operands.empty()) return false;
  const Tensor& x = operands.front();
  if (op.has(Trait::Quantizes)) return any_element(x, [](double each) { return std::isnan(each); });
  if (op.vocabulary == Vocabulary::Core && op.expand && is_integer(result.dtype()))
    return is_open_inside(graph, node, operands);
  if (op.has(Trait::FindsExtreme)) {
    // Where an extreme is of no elements, the kernel gives the end of the dtype and not 1.
    const Tensor ones = Tensor::filled(x.type(), 1);
    return any_element(evaluate_node(graph, node, {&ones, 1}).front(), [](double each) { return each != 1; });
  }
  if (op.has(Trait::Pointwise) && op.has(Trait::Exact) && is_float(x.dtype()) && is_integer(result.dtype()))
    return leaves_range(x, result.dtype());
  if (is_integer(result.dtype()) && bit_width(result.dtype()) >= 32)
    return overflows(graph, node, operands, result.dtype());
  if (op.has(Trait::Exact)) return false;
  if (op.has(Trait::Polynomial) && !op.has(Trait::Pointwise) && is_float(x.dtype())) {
    // In some order, the large factors come first.
    const Tensor large = run_op("clamp", {run_op("abs", {x})}, {1});
    if (!is_finite(evaluate_node(graph, node, {&large, 1}).front())) return true;
  }
  const bool has_finite_operands = std::ranges::all_of(operands, is_finite);
  if (!op.has(Trait::Pointwise)) return !has_finite_operands || !is_finite(result);
  if (is_finite(result)) return false;
  // As a final result, the infinity that `exp` overflows to is the one right answer.
  const bool is_read = graph.any_user(graph.result(node), [&](NodeId user) { return graph.result_count(user) > 0; });
  return (has_finite_operands && op.has(Trait::Polynomial)) || (is_read && exceeds_floats(operands, result));
}

}  // namespace

std::vector<Tensor> evaluate_with(const Graph& graph, std::span<const Tensor> inputs, const RunNode& run_node) {
  IdMap<ValueId, Tensor> contents;
  for (const auto& [input, tensor] : ranges::views::zip(graph.inputs(), inputs)) contents[input.value] = tensor;
  for (const NodeId node : topological_order(graph)) {
    if (graph.result_count(node) == 0 || graph.is_input(graph.result(node))) continue;
    std::vector<Tensor> operands;
    for (const ValueId operand : graph.operands(node)) operands.push_back(contents[operand]);
    const std::vector<Tensor> results = run_node(node, std::move(operands));
    for (const auto& [i, result] : ranges::views::enumerate(results)) contents[graph.result(node, i)] = result;
  }
  std::vector<Tensor> outputs;
  for (const Output& output : graph.outputs()) outputs.push_back(contents[graph.value_of(output)]);
  return outputs;
}

/// No code stands for an infinity or NaN, so those are open too in a graph that is being quantized.
bool has_open_result(const Graph& graph, std::span<const Tensor> inputs, bool is_quantizing) {
  bool found = is_quantizing && !std::ranges::all_of(inputs, is_finite);
  evaluate_with(graph, inputs, [&](NodeId node, const std::vector<Tensor>& operands) {
    std::vector<Tensor> results = evaluate_node(graph, node, operands);
    found = found || is_open(graph, node, operands, results.front()) ||
            (is_quantizing && !operands.empty() && !is_finite(results.front()));
    return results;
  });
  return found;
}

}  // namespace rewrite::check
