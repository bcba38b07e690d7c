#include "passes/quantize/tables.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/copier.hpp"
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
/// A bound stays this many points inside a flat stretch, so that the grid's last code still lies in it.
constexpr std::int64_t kFlatMargin = 8;
/// A jump is this many times the change on either side of it, and this share of the whole range at least.
constexpr float kJumpRatio = 8;
constexpr float kLeastJump = 1.0F / 64;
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

/// How many values after the first are all within `tolerance` of it.
template <typename Iterator>
std::int64_t flat_run(const Iterator& first, const Iterator& last, double tolerance) {
  const auto end =
      std::find_if_not(first + 1, last, [&](float value) { return std::abs(value - *first) <= tolerance; });
  return end - first - 1;
}

bool jumps(const std::vector<float>& curve) {
  const auto [least, most] = std::minmax_element(curve.begin(), curve.end());
  const auto change = [&](std::size_t i) { return std::abs(curve[i + 1] - curve[i]); };
  for (std::size_t i = 1; i + 2 < curve.size(); ++i) {
    if (change(i) > kJumpRatio * (change(i - 1) + change(i + 1)) && change(i) > kLeastJump * (*most - *least))
      return true;
  }
  return false;
}

}  // namespace

std::optional<Tables> Tables::reading(const Graph& graph, ValueId observed, const Distribution& seen) {
  std::vector<ValueId> results = table_results(graph, observed);
  if (results.empty()) return std::nullopt;
  return Tables(graph, observed, seen, std::move(results));
}

Tables::Tables(const Graph& graph, ValueId observed, const Distribution& seen, std::vector<ValueId> results)
    : graph_(&graph), observed_(observed), results_(std::move(results)), points_(kPoints) {
  for (std::int64_t i = 0; i < kPoints; ++i) {
    const double share = static_cast<double>(i) / (kPoints - 1);
    points_[i] = static_cast<float>(std::lerp(-seen.below.reach.furthest, seen.above.reach.furthest, share));
  }
  curves_ = at(points_);
}

std::vector<Tables::Values> Tables::at(const Values& inputs) const {
  Tensor source = Tensor::allocate(Type(DType::F32, {std::ssize(inputs)}));
  std::copy(inputs.begin(), inputs.end(), source.mutable_data<float>().begin());
  Graph functions;
  GraphCopier copier(*graph_, functions);
  const auto is_leaf = [&](ValueId value) {
    if (value != observed_ && !is_splat(*graph_, value)) return false;
    const Type scalar = graph_->type(value).with_shape({});
    copier.map(value,
               functions.add_constant(value == observed_ ? cast(source, scalar.dtype())
                                                         : Tensor::filled(scalar, first_element(*graph_, value))));
    return true;
  };
  for (const NodeId node : cone_of(*graph_, results_, is_leaf)) {
    copier.map(graph_->result(node), functions.apply(graph_->op(node), copier.arguments(node)));
  }
  for (const ValueId result : results_) functions.add_output(copier[result]);

  std::vector<Values> outputs;
  for (const Tensor& output : evaluate(functions, {})) {
    const Tensor floats = cast(output, DType::F32);
    outputs.emplace_back(floats.data<float>().begin(), floats.data<float>().end());
  }
  return outputs;
}

Bounds Tables::saturation(const Codes& codes) const {
  std::int64_t flat_below = kPoints;
  std::int64_t flat_above = kPoints;
  for (const Values& curve : curves_) {
    // Between the ends there may be a pole that no sample came near, so only the ends say how large a step is.
    const double tolerance = kTolerance * std::abs(curve.back() - curve.front()) / codes.steps();
    if (!std::isfinite(tolerance)) return {};
    flat_below = std::min(flat_below, flat_run(curve.begin(), curve.end(), tolerance));
    flat_above = std::min(flat_above, flat_run(curve.rbegin(), curve.rend(), tolerance));
  }
  Bounds bounds;
  if (flat_below + flat_above >= kPoints - 1) return bounds;
  if (flat_below > 2 * kFlatMargin) bounds.below = std::max(0.0F, -points_[flat_below - kFlatMargin]);
  if (flat_above > 2 * kFlatMargin) bounds.above = std::max(0.0F, points_[kPoints - 1 - flat_above + kFlatMargin]);
  return bounds;
}

bool Tables::jump() const { return std::any_of(curves_.begin(), curves_.end(), jumps); }

}  // namespace rewrite
