#include "patterns/check/judge.hpp"

#include <algorithm>
#include <cmath>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/support/diagnostic.hpp"
#include "patterns/check/open_results.hpp"
#include "patterns/check/rounding.hpp"

namespace rewrite::check {
namespace {

/// A cancellation shows in about every second run, so that it goes unseen in all is past belief.
constexpr std::uint64_t kDisturbedRuns = 64;
/// A few runs see less than the worst that rounding can do to a float.
constexpr double kSpreadMargin = 4;

/// How far an element may be off before the original's own rounding has to explain it.
struct Allowance {
  double relative = 0;
  double absolute = 0;
};

/// What a few operations in another order may add up to. An exact rule has no absolute allowance but for numbers near
/// the smallest of the dtype.
Allowance allowance_of(DType dtype, Tolerance tolerance) {
  Allowance rounding;
  switch (dtype) {
    case DType::F16: rounding = {4e-3, 0x1p-14}; break;
    case DType::BF16: rounding = {3e-2, 0x1p-100}; break;
    case DType::F32: rounding = {2e-6, 0x1p-100}; break;
    case DType::F64: rounding = {1e-10, 0x1p-900}; break;
    default: return {0, dtype == DType::Bool ? 0 : static_cast<double>(tolerance.steps)};
  }
  if (tolerance.floats == 0) return rounding;
  const double both = std::max(tolerance.floats, rounding.relative);
  return {both, both};
}

/// An element that is further off than allowed.
struct Excess {
  std::int64_t index;
  double wanted;
  double by;  ///< infinite if only one of the two is a finite number
};

/// Exact where the two are close, which a difference of doubles isn't for 64 bits.
double distance_between(std::int64_t a, std::int64_t b) {
  return static_cast<double>(static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b)));
}

double distance_between(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a - b) ? std::fabs(a - b) : INFINITY;
}

template <typename T>
std::vector<Excess> excesses_among(const Tensor& got, const Tensor& wanted, Allowance allowance) {
  std::vector<Excess> excesses;
  const std::span<const T> found = got.data<T>();
  const std::span<const T> right = wanted.data<T>();
  for (const auto& [i, element] : ranges::views::enumerate(right)) {
    const auto value = static_cast<double>(element);
    const double allowed = allowance.absolute + (std::isfinite(value) ? allowance.relative * std::fabs(value) : 0);
    if (const double distance = distance_between(found[i], element); distance > allowed)
      excesses.push_back({static_cast<std::int64_t>(i), value, distance - allowed});
  }
  return excesses;
}

std::vector<Excess> excesses_of(const Tensor& got, const Tensor& wanted, Tolerance tolerance) {
  const Allowance allowance = allowance_of(wanted.dtype(), tolerance);
  if (!is_float(wanted.dtype()))
    return excesses_among<std::int64_t>(cast(got, DType::I64), cast(wanted, DType::I64), allowance);
  std::vector<Excess> excesses = excesses_among<double>(cast(got, DType::F64), cast(wanted, DType::F64), allowance);
  // An error that is allowed may carry a result past the end of its dtype.
  std::erase_if(excesses, [&](const Excess& excess) {
    const double reach = (std::fabs(excess.wanted) * (1 + allowance.relative)) + allowance.absolute;
    const double found = got.at(excess.index).real();
    return std::isinf(found) && std::isfinite(excess.wanted) && reach > highest_float(wanted.dtype()) &&
           (found * excess.wanted > 0 || allowance.relative > 1);
  });
  return excesses;
}

/// Drops those that the original's own rounding moves as far.
void discount_rounding(std::vector<Excess>& excesses, const Graph& original, std::span<const Tensor> inputs,
                       std::size_t output, Disturbance disturbance) {
  for (; disturbance.run < kDisturbedRuns && !excesses.empty(); ++disturbance.run) {
    Tensor other;
    try {
      other = evaluate_disturbed(original, inputs, disturbance)[output];
    } catch (const Error&) {
      return excesses.clear();  // the inputs lie on the edge of the original's domain
    }
    const double margin = is_float(other.dtype()) ? kSpreadMargin : 1;
    std::erase_if(excesses, [&](const Excess& excess) {
      return excess.by <= margin * distance_between(other.at(excess.index).real(), excess.wanted);
    });
  }
}

std::string describe_element(const Tensor& got, const Tensor& wanted, std::int64_t index) {
  Shape position = row_major_strides(wanted.shape());
  for (auto&& [at, size] : ranges::views::zip(position, wanted.shape())) at = index / at % size;
  return fmt::format("element {} is {}, not {}", to_string(position), to_string(got.at(index)),
                     to_string(wanted.at(index)));
}

/// Rounding weights on purpose errs by a share of each product, so there the tolerance, which is stated for values as
/// large as a test's, grows with the square of the largest value. Before that phase, what is far below a
/// step of any grid that holds that value will be lost anyway.
Tolerance tolerance_of(const Rule& rule, const Graph& original, std::span<const Tensor> inputs, bool is_quantizing) {
  if (!is_quantizing) return rule.tolerance;
  constexpr double kLargestInTests = 2;
  constexpr double kBelowAnyGrid = 2e-5;
  double largest = kLargestInTests;
  (void)evaluate(original, inputs, [&](ValueId, const Tensor& tensor) {
    if (!is_float(tensor.dtype())) return;
    const Tensor reals = cast(tensor, DType::F64);
    for (const double value : reals.data<double>()) largest = std::max(largest, std::fabs(value));
  });
  const bool changes_grids =
      rule.phase == Phase::Quantize || (rule.phase == Phase::Import && rule.tolerance.floats > 0);
  const double floats = changes_grids ? rule.tolerance.floats * std::pow(largest / kLargestInTests, 2)
                                      : std::max(rule.tolerance.floats, largest * 0x1p-20);
  return {std::max(kBelowAnyGrid, floats), rule.tolerance.steps};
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
  if (got == wanted) return {true};
  const Tolerance tolerance = tolerance_of(rule, original, inputs, is_quantizing);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    std::vector<Excess> excesses = excesses_of(got[i], wanted[i], tolerance);
    if (excesses.empty()) continue;
    if (has_open_result(original, inputs, is_quantizing)) break;
    discount_rounding(excesses, original, inputs, i, {0, is_quantizing, tolerance.steps > 0});
    if (excesses.empty()) continue;
    return {true, fmt::format("changes {}: {}", wanted.size() == 1 ? "the result" : fmt::format("result {}", i),
                              describe_element(got[i], wanted[i], excesses.front().index))};
  }
  return {true};
}

}  // namespace rewrite::check
