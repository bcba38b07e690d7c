#include "passes/quantize/saturation.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/fold.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/order.hpp"
#include "passes/quantize/observers.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kPoints = 1024;
/// In steps of the result. Less than half, so that a result that tends to zero still rounds to it.
constexpr double kTolerance = 0.25;
/// Any function looks flat over fewer points than this.
constexpr std::int64_t kLeastFlatRun = 16;
/// So that asking costs constant time.
constexpr std::size_t kMostNodes = 256;

/// The observed results of the pointwise ops that follow `observed`, or nothing if anything else follows it.
std::vector<ValueId> table_results(const Graph& graph, ValueId observed) {
  const OpDef& observe = graph.op(graph.producer(observed));
  std::vector<ValueId> results;
  std::set<ValueId> reached{observed};
  for (std::vector<ValueId> open{observed}; !open.empty();) {
    const ValueId value = open.back();
    open.pop_back();
    for (const NodeId user : graph.users(value)) {
      if (&graph.op(user) == &observe && value != observed) {
        results.push_back(value);
      } else if (!fits_in_table(graph.op(user)) || reached.size() > kMostNodes) {
        return {};
      } else if (reached.insert(graph.result(user)).second) {
        open.push_back(graph.result(user));
      }
    }
  }
  reached.erase(observed);
  for (const ValueId value : reached) {
    for (const ValueId operand : graph.operands(graph.producer(value))) {
      if (operand != observed && !reached.contains(operand) && !is_splat(graph, operand)) return {};
    }
  }
  return results;
}

/// The results, with `points` in place of `observed`.
std::vector<Tensor> tabulate(const Graph& graph, ValueId observed, const std::vector<ValueId>& results,
                             const Tensor& points) {
  Graph tables;
  GraphCopier copier(graph, tables);
  const auto is_leaf = [&](ValueId value) {
    if (value == observed) {
      copier.map(value, tables.add_constant(cast(points, graph.type(value).dtype())));
    } else if (is_splat(graph, value)) {
      copier.map(value,
                 tables.add_constant(Tensor::filled(graph.type(value).with_shape({}), first_element(graph, value))));
    } else {
      return false;
    }
    return true;
  };
  for (const NodeId node : cone_of(graph, results, is_leaf)) {
    copier.map(graph.result(node), tables.apply(graph.op(node), copier.arguments(node)));
  }
  for (const ValueId result : results) tables.add_output(copier[result]);
  return evaluate(tables, {});
}

/// How many values after the first are all within `tolerance` of it.
template <typename Iterator>
std::int64_t flat_run(Iterator first, Iterator last, double tolerance) {
  return std::find_if_not(first + 1, last, [&](float value) { return std::abs(value - *first) <= tolerance; }) - first -
         1;
}

}  // namespace

std::optional<Bounds> saturation_bounds(const Graph& graph, ValueId observed, const Distribution& seen,
                                        const Codes& codes) {
  const std::vector<ValueId> results = table_results(graph, observed);
  if (results.empty()) return std::nullopt;
  const double low = -seen.below.reach.furthest;
  const double spacing = (seen.above.reach.furthest - low) / (kPoints - 1);
  const auto point = [&](std::int64_t i) { return low + (static_cast<double>(i) * spacing); };
  Tensor points = Tensor::allocate(Type(DType::F32, {kPoints}));
  for (std::int64_t i = 0; i < kPoints; ++i) points.set(i, point(i));

  std::int64_t flat_below = kPoints;
  std::int64_t flat_above = kPoints;
  for (const Tensor& table : tabulate(graph, observed, results, points)) {
    const Tensor floats = cast(table, DType::F32);
    const std::span<const float> values = floats.data<float>();
    // Between the ends there may be a pole that no sample came near, so only the ends say how large a step is.
    const double tolerance = kTolerance * std::abs(values.back() - values.front()) / codes.steps();
    if (!std::isfinite(tolerance)) return Bounds{};
    flat_below = std::min(flat_below, flat_run(values.begin(), values.end(), tolerance));
    flat_above = std::min(flat_above, flat_run(values.rbegin(), values.rend(), tolerance));
  }
  Bounds bounds;
  if (flat_below + flat_above >= kPoints - 1) return bounds;
  if (flat_below >= kLeastFlatRun) bounds.below = std::max(0.0, -point(flat_below));
  if (flat_above >= kLeastFlatRun) bounds.above = std::max(0.0, point(kPoints - 1 - flat_above));
  return bounds;
}

}  // namespace rewrite
