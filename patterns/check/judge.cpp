#include "patterns/check/judge.hpp"

#include <algorithm>
#include <cmath>

#include "ir/eval/evaluate.hpp"
#include "ir/support/diagnostic.hpp"
#include "patterns/check/open_results.hpp"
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
    if (operands.empty() || (graph.op(node).has(Trait::Exact) && !leeway.is_quantizing))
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
