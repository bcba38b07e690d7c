#include "patterns/check/judge.hpp"

#include <algorithm>
#include <cmath>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"
#include "patterns/check/random.hpp"

namespace rewrite::check {
namespace {

constexpr std::uint64_t kDisturbedRuns = 24;
/// A few runs see less than the worst that rounding can do to a float.
constexpr double kSpreadMargin = 4;

struct Leeway {
  Tolerance tolerance;
  bool is_quantizing;  ///< if so, the operands of every op will be rounded
};

bool is_among(const OpDef& op, std::initializer_list<std::string_view> names) {
  const std::string_view name = std::string_view(op.name).substr(op.vocabulary == Vocabulary::Tosa ? 5 : 0);
  return std::find(names.begin(), names.end(), name) != names.end();
}

/// Whether the op computes floats without rounding, so that its ties and its boundaries must be kept exactly.
bool is_exact(const OpDef& op) {
  return is_among(
      op, {"input",     "const",         "output",    "fill",   "iota",       "view",       "reshape", "permute",
           "transpose", "slice",         "set_slice", "concat", "repeat",     "tile",       "pad",     "reverse",
           "take",      "gather",        "scatter",   "where",  "select",     "neg",        "negate",  "abs",
           "clamp",     "maximum",       "minimum",   "floor",  "ceil",       "round",      "fmod",    "equal",
           "greater",   "greater_equal", "amax",      "amin",   "reduce_max", "reduce_min", "argmax",  "topk",
           "max_pool",  "max_pool2d",    "identity",  "cast"});
}

template <typename Predicate>
bool any_element(const Tensor& tensor, const Predicate& holds) {
  const Tensor reals = cast(tensor, DType::F64);
  const std::span<const double> elements = reals.data<double>();
  return std::any_of(elements.begin(), elements.end(), holds);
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
  const bool sums = is_among(op, {"sum", "cumsum", "matmul", "linear", "conv", "conv_transpose", "put"});
  // A bias that fills half of the dtype leaves a TOSA convolution no room for its terms.
  if (op.vocabulary == Vocabulary::Tosa && op.find_param("bias"))
    return any_element(operands.back(),
                       [&](double bias) { return 2 * std::fabs(bias) > static_cast<double>(highest_integer(dtype)); });
  if (op.vocabulary != Vocabulary::Core || !(sums || is_among(op, {"add", "sub", "mul", "div", "neg", "abs", "prod"})))
    return false;
  Graph wide;
  std::vector<Attr> arguments = graph.stored_arguments(node);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = arguments[i].map_values([&](ValueId position) {
      const Tensor& operand = operands[position.index];
      if (op.params[i].name == "indices") return wide.add_constant(operand);
      return wide.add_constant(sums ? run_op("abs", {cast(operand, DType::F64)}) : cast(operand, DType::F64));
    });
  }
  return leaves_range(evaluate_constant(wide, wide.apply(op, std::move(arguments))), dtype);
}

/// Whether PyTorch or TOSA would leave this result open, or it depends on the order of operations.
bool is_open(const Graph& graph, NodeId node, std::span<const Tensor> operands, const Tensor& result) {
  const OpDef& op = graph.op(node);
  if (operands.empty()) return false;
  const Tensor& x = operands.front();
  if (is_among(op, {"quantize", "quantize_channels"}))
    return any_element(x, [](double each) { return std::isnan(each); });
  if (is_among(op, {"amax", "amin", "max_pool"})) {
    // Where an extreme is of no elements, the kernel gives the end of the dtype and not 1.
    const Tensor ones = Tensor::filled(x.type(), 1);
    return any_element(evaluate_node(graph, node, {&ones, 1}).front(), [](double each) { return each != 1; });
  }
  if (is_among(op, {"cast"}) && is_float(x.dtype()) && is_integer(result.dtype()))
    return leaves_range(x, result.dtype());
  if (is_integer(result.dtype()) && bit_width(result.dtype()) >= 32)
    return overflows(graph, node, operands, result.dtype());
  if (is_exact(op)) return false;
  if (is_among(op, {"prod"}) && is_float(x.dtype())) {
    // In some order, the large factors come first.
    const Tensor large = run_op("clamp", {run_op("abs", {x})}, {1});
    if (!is_finite(evaluate_node(graph, node, {&large, 1}).front())) return true;
  }
  const bool has_finite_operands = std::all_of(operands.begin(), operands.end(), is_finite);
  if (!op.has(Trait::Pointwise)) return !has_finite_operands || !is_finite(result);
  return has_finite_operands && !is_finite(result) && is_among(op, {"add", "sub", "mul", "dequantize"});
}

/// As `evaluate`, with `run_node(node, operands)` in place of each op.
template <typename RunNode>
std::vector<Tensor> evaluate_with(const Graph& graph, std::span<const Tensor> inputs, const RunNode& run_node) {
  IdMap<ValueId, Tensor> contents;
  for (std::size_t i = 0; i < inputs.size(); ++i) contents[graph.inputs()[i].value] = inputs[i];
  for (const NodeId node : topological_order(graph)) {
    if (graph.result_count(node) == 0 || graph.is_input(graph.result(node))) continue;
    std::vector<Tensor> operands;
    for (const ValueId operand : graph.operands(node)) operands.push_back(contents[operand]);
    const std::vector<Tensor> results = run_node(node, std::move(operands));
    for (std::size_t i = 0; i < results.size(); ++i) contents[graph.result(node, i)] = results[i];
  }
  std::vector<Tensor> outputs;
  for (const Output& output : graph.outputs()) outputs.push_back(contents[graph.value_of(output)]);
  return outputs;
}

/// No code stands for an infinity or NaN, so those are open too in a graph that is being quantized.
bool has_open_result(const Graph& graph, std::span<const Tensor> inputs, bool is_quantizing) {
  bool found = is_quantizing && !std::all_of(inputs.begin(), inputs.end(), is_finite);
  evaluate_with(graph, inputs, [&](NodeId node, const std::vector<Tensor>& operands) {
    std::vector<Tensor> results = evaluate_node(graph, node, operands);
    found = found || is_open(graph, node, operands, results.front()) ||
            (is_quantizing && !operands.empty() && !is_finite(results.front()));
    return results;
  });
  return found;
}

/// A little more than the last place.
double noise_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return 0x1p-10;
    case DType::BF16: return 0x1p-7;
    case DType::F32: return 0x1p-22;
    default: return 0x1p-51;
  }
}

/// Each element moves up or down in its last place, as `is_up(value)` says.
template <typename IsUp>
Tensor disturbed(const Tensor& tensor, const IsUp& is_up) {
  if (!is_float(tensor.dtype())) return tensor;
  const double noise = noise_of(tensor.dtype());
  Tensor moved = Tensor::allocate(tensor.type());
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.at(i).real();
    moved.set(i, value * (is_up(value) ? 1 + noise : 1 - noise));
  }
  return moved;
}

/// Each 16-bit code moves by at most one, which is less than the last place of an f16.
Tensor with_codes_disturbed(const Tensor& codes, Random& random) {
  Tensor moved = Tensor::allocate(codes.type());
  for (std::int64_t i = 0; i < codes.size(); ++i)
    moved.set(i, std::clamp<std::int64_t>(codes.at(i).integer() + random.between(-1, 1), INT16_MIN, INT16_MAX));
  return moved;
}

/// What the graph might give if each op that rounds did so differently. Equal results of like ops stay equal.
std::vector<Tensor> evaluate_disturbed(const Graph& graph, std::span<const Tensor> inputs, std::uint64_t run,
                                       const Leeway& leeway) {
  Random random(run);
  return evaluate_with(graph, inputs, [&](NodeId node, std::vector<Tensor> operands) {
    if (operands.empty() || (is_exact(graph.op(node)) && !leeway.is_quantizing))
      return evaluate_node(graph, node, operands);
    if (leeway.tolerance.steps > 0 && graph.op(node).name == "dequantize" && operands.front().dtype() == DType::I16)
      operands.front() = with_codes_disturbed(operands.front(), random);
    for (Tensor& operand : operands)
      operand = disturbed(operand, [&](double) { return run < 2 ? run == 0 : random.one_in(2); });
    std::vector<Tensor> results = evaluate_node(graph, node, operands);
    std::uint64_t salt = run;
    for (const Attr& argument : graph.stored_arguments(node)) {
      if (argument.is_number()) salt = mixed(salt, std::bit_cast<std::uint64_t>(argument.real()));
    }
    for (Tensor& result : results) {
      result = disturbed(result, [&](double value) {
        return run < 2 ? run == 0 : (mixed(salt, std::bit_cast<std::uint64_t>(value)) & 1) != 0;
      });
    }
    return results;
  });
}

/// Moves each element of `got` towards `wanted` by as much as `other`, a disturbed result, lies away from that.
void discount(Tensor& discounted, const Tensor& got, const Tensor& wanted, const Tensor& other) {
  const double margin = is_float(wanted.dtype()) ? kSpreadMargin : 1;
  for (std::int64_t i = 0; i < wanted.size(); ++i) {
    if (other.at(i) == wanted.at(i)) continue;
    const double right = wanted.at(i).real();
    const double slack = margin * std::fabs(other.at(i).real() - right);
    const double gap = got.at(i).real() - right;
    if (!std::isfinite(slack) || std::fabs(gap) <= slack) {
      discounted.set(i, wanted.at(i));
    } else if (std::fabs(gap) - slack < std::fabs(discounted.at(i).real() - right)) {
      discounted.set(i, right + gap - std::copysign(slack, gap));
    }
  }
}

/// The first element that is still too far off when discounted, with the value that it really has.
std::string describe_fault(const Tensor& discounted, const Tensor& got, const Tensor& wanted, Tolerance tolerance) {
  const auto element = [](const Tensor& tensor, std::int64_t i) {
    return Tensor::filled(tensor.type().with_shape({}), tensor.at(i));
  };
  std::int64_t first = 0;
  while (!difference(element(discounted, first), element(wanted, first), tolerance)) ++first;
  Tensor shown = wanted.clone();
  shown.set(first, got.at(first));
  return difference(shown, wanted).value_or("it is too far off");
}

std::optional<std::string> unexplained_difference(const Graph& original, std::span<const Tensor> inputs,
                                                  std::size_t output, const Tensor& got, const Tensor& wanted,
                                                  const Leeway& leeway) {
  Tensor discounted = got.clone();
  for (std::uint64_t run = 0; run < kDisturbedRuns; ++run) {
    try {
      discount(discounted, got, wanted, evaluate_disturbed(original, inputs, run, leeway)[output]);
    } catch (const Error&) {
      return std::nullopt;  // the inputs lie on the edge of the original's domain
    }
    if (!difference(discounted, wanted, leeway.tolerance)) return std::nullopt;
  }
  return describe_fault(discounted, got, wanted, leeway.tolerance);
}

/// Rounding weights on purpose errs by a share of each product, so there the tolerance, which is stated for values as
/// large as a test's, grows with the square of the largest value. Before that phase, what is far below a
/// step of any grid that holds that value will be lost anyway.
Tolerance tolerance_of(const Rule& rule, const Graph& original, std::span<const Tensor> inputs, bool is_quantizing) {
  if (!is_quantizing) return rule.tolerance;
  constexpr double kLargestInTests = 2;
  double largest = kLargestInTests;
  (void)evaluate(original, inputs, [&](ValueId, const Tensor& tensor) {
    for (std::int64_t i = 0; i < tensor.size() && is_float(tensor.dtype()); ++i)
      largest = std::max(largest, std::fabs(tensor.at(i).real()));
  });
  if (rule.phase != Phase::Quantize) return {std::max(rule.tolerance.floats, largest * 0x1p-20), rule.tolerance.steps};
  const double growth = std::pow(largest / kLargestInTests, 2);
  return {rule.tolerance.floats == 0 ? 0 : rule.tolerance.floats * growth, rule.tolerance.steps};
}

}  // namespace

Verdict judge(const Graph& original, const Graph& rewritten, std::span<const Tensor> inputs, const Rule& rule,
              const Capabilities& target) {
  const bool is_quantizing = rule.phase == Phase::Quantize || target.has("quantizing");
  std::vector<Tensor> wanted;
  std::vector<Tensor> got;
  try {
    wanted = evaluate(original, inputs);
  } catch (const Error&) {
    return {};
  }
  try {
    got = evaluate(rewritten, inputs);
  } catch (const Error& failure) {
    if (has_open_result(original, inputs, is_quantizing)) return {true};
    return {true, "makes a graph that fails: " + failure.message()};
  }
  const Tolerance tolerance = tolerance_of(rule, original, inputs, is_quantizing);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!difference(got[i], wanted[i], tolerance)) continue;
    if (has_open_result(original, inputs, is_quantizing)) break;
    if (const std::optional<std::string> found =
            unexplained_difference(original, inputs, i, got[i], wanted[i], {tolerance, is_quantizing}))
      return {true,
              fmt::format("changes {}: {}", wanted.size() == 1 ? "the result" : fmt::format("result {}", i), *found)};
  }
  return {true};
}

}  // namespace rewrite::check
