#include "passes/compress/weights.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <range/v3/view/enumerate.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/feedback.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/op_table.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

/// A bit is worth 0.12 squared steps of error, and a code that is larger by one costs 1.8 bits for each step in a
/// typical magnitude. So a weight is best drawn towards zero by this share of `Coarseness::step`.
constexpr double kPullPerStep = 0.1;
constexpr double kMostPull = 0.25;
/// With fewer, a chip pads the channels and skips nothing.
constexpr std::int64_t kFewestSparseChannels = 32;

bool has_one_scale(const Graph& graph, NodeId dequantize) { return graph.op(dequantize).name == "dequantize"; }

std::vector<double> scales_of(const Graph& graph, NodeId dequantize) {
  if (!has_one_scale(graph, dequantize)) return graph.argument(dequantize, "scales").reals();
  std::vector<double> scales(graph.type(graph.result(dequantize)).dim(0), graph.argument(dequantize, "scale").real());
  return scales;
}

/// A `dequantize` like the given one, of other codes with other scales.
ValueId dequantized_like(Graph& graph, NodeId dequantize, Tensor codes, const std::vector<double>& scales) {
  std::vector<Attr> arguments = graph.arguments(dequantize);
  graph.set_provenance(graph.origin_id(dequantize));
  arguments[0] = graph.add_constant(std::move(codes));
  arguments[1] = has_one_scale(graph, dequantize) ? Attr(scales.front()) : Attr(scales);
  const ValueId value = graph.apply(graph.op(dequantize), std::move(arguments));
  graph.set_provenance({});
  return value;
}

/// A number for each row, to broadcast against the weight.
Tensor beside_rows(const std::vector<double>& values, Type weight) {
  Shape shape(weight.rank(), 1);
  shape.front() = weight.dim(0);
  Tensor tensor = Tensor::allocate(Type(DType::F32, shape));
  std::ranges::transform(values, tensor.mutable_data<float>().begin(), [](double each) { return float(each); });
  return tensor;
}

Tensor row_sums(const Tensor& weight) {
  Shape axes = counting(weight.type().rank());
  axes.erase(axes.begin());
  return run_op("sum", {weight}, {axes});
}

/// Without statistics, no input stands in for another.
Tensor covariance_of(const Rounding::Inputs& inputs, std::int64_t groups, std::int64_t row) {
  if (!inputs.means) return Tensor::filled(Type(DType::F32, {groups, row, 1, 1}), 1);
  const std::int64_t blocks = inputs.means.shape()[0];
  const std::int64_t size = inputs.means.shape()[1];
  const Tensor steady = run_op("mul", {inputs.means, inputs.means.reshaped({blocks, 1, size})});
  return run_op("sub", {inputs.products, steady}).reshaped({groups, blocks / groups, size, size});
}

}  // namespace

std::vector<LayerWeights> LayerWeights::all_in(const Candidate& candidate) {
  const Graph& graph = candidate.graph;
  IdMap<ValueId, std::optional<std::size_t>> positions;
  for (const auto& [i, rounding] : ranges::views::enumerate(candidate.roundings)) positions[rounding.value] = i;
  std::vector<LayerWeights> all;
  for (const auto& [i, rounding] : ranges::views::enumerate(candidate.roundings)) {
    if (!rounding.inputs || rounding.exact.size() == 0 || !graph.has_one_use(rounding.value)) continue;
    const NodeId node = graph.users(rounding.value).front();
    const std::optional<std::size_t> bias = positions.get(graph.operands(node).back());
    if (!bias || *bias == i || graph.type(graph.result(node)).size() == 0) continue;
    // Weights without a negative one are filters or averages, whose small sums must stay precise.
    const Tensor exact = cast(rounding.exact, DType::F32);
    if (std::ranges::min(exact.data<float>()) < 0) all.push_back({candidate, i, *bias, node});
  }
  return all;
}

LayerWeights::LayerWeights(const Candidate& candidate, std::size_t weight, std::size_t bias, NodeId node)
    : weight_(weight),
      bias_(bias),
      node_(node),
      layer_(candidate.roundings[weight].layer),
      exact_(cast(candidate.roundings[weight].exact, DType::F32)),
      inputs_(candidate.roundings[weight].inputs.value_or(Rounding::Inputs())) {
  const Graph& graph = candidate.graph;
  const NodeId dequantize = graph.producer(candidate.roundings[weight].value);
  const std::int64_t rows = exact_.shape().front();
  const std::int64_t row = exact_.size() / rows;
  if (graph.op(node).find_param("groups")) groups_ = graph.argument(node, "groups").integer();
  covariance_ = covariance_of(inputs_, groups_, row);
  steps_ = scales_of(graph, dequantize);
  uses_ = static_cast<double>(graph.type(graph.result(node)).size()) / static_cast<double>(rows);

  const Tensor powers = row_sums(run_op("mul", {exact_, exact_}));
  double all = 0;
  for (const float power : powers.data<float>()) all += power / count();
  double log_codes = 0;
  for (std::int64_t i = 0; i < rows; ++i) {
    const double own = powers.data<float>()[i] / static_cast<double>(row);
    magnitudes_.push_back(std::sqrt(has_one_scale(graph, dequantize) ? all : own));
    log_codes += std::log(std::max(magnitudes_[i] / steps_[i], 0.5)) / static_cast<double>(rows);
  }
  own_step_ = std::exp(-log_codes);
}

bool LayerWeights::may_be_sparse() const {
  return inputs_.means && groups_ == 1 && exact_.shape()[1] >= kFewestSparseChannels && exact_.shape()[1] % 4 == 0;
}

Tensor LayerWeights::weakest_of_four() const {
  const std::int64_t channels = exact_.shape()[1];
  const std::int64_t row = exact_.size() / exact_.shape()[0];
  const std::int64_t taps = row / channels;
  const std::int64_t size = covariance_.shape().back();
  const std::span<const float> weights = exact_.data<float>();
  Tensor dropped = Tensor::filled(exact_.type().with_dtype(DType::Bool), false).clone();
  const auto effect = [&](std::int64_t at) {
    return weights[at] * weights[at] * covariance_.data<float>()[(at % row * size) + (at % row % size)];
  };
  for (std::int64_t first = 0; first < exact_.size(); first += 4 * taps) {
    for (std::int64_t at = first; at < first + taps; ++at) {
      std::array four{at, at + taps, at + (2 * taps), at + (3 * taps)};
      std::ranges::sort(four, {}, [&](std::int64_t each) { return std::pair(effect(each), each); });
      dropped.mutable_data<bool>()[four[0]] = dropped.mutable_data<bool>()[four[1]] = true;
    }
  }
  return dropped;
}

Tensor LayerWeights::codes_for(const std::vector<double>& steps, const Coarseness& coarseness) const {
  const std::int64_t rows = exact_.shape().front();
  Thrift thrift{static_cast<float>(std::min(kPullPerStep * coarseness.step, kMostPull)),
                static_cast<float>(coarseness.largest_code)};
  if (coarseness.is_sparse) thrift.dropped = weakest_of_four();
  const Tensor wanted = run_op("div", {exact_, beside_rows(steps, exact_.type())});
  const double doubt =
      0.01 + (static_cast<double>(covariance_.shape().back()) / std::max(double(inputs_.windows), 1.0));
  return round_with_feedback(wanted.reshaped({groups_, rows / groups_, exact_.size() / rows}), covariance_, doubt,
                             thrift)
      .reshaped(exact_.shape());
}

void LayerWeights::coarsen(Candidate& copy, const Coarseness& coarseness) const {
  Graph& graph = copy.graph;
  ValueId& weight = copy.roundings[weight_].value;
  ValueId& bias = copy.roundings[bias_].value;
  std::vector<double> steps = steps_;
  for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = float(std::max(steps[i], coarseness.step * magnitudes_[i]));
  const Tensor codes = codes_for(steps, coarseness);
  const Tensor change = run_op("sub", {run_op("mul", {codes, beside_rows(steps, exact_.type())}),
                                       cast(evaluate_constant(graph, weight), DType::F32)});
  const Tensor drift = row_sums(run_op("mul", {change, cast(inputs_.typical, DType::F32)}));

  const Tensor offsets = evaluate_constant(graph, bias);
  std::vector<double> units = scales_of(graph, graph.producer(bias));
  Tensor bias_codes = Tensor::allocate(offsets.type().with_dtype(DType::I32));
  for (std::int64_t i = 0; i < offsets.size(); ++i) {
    units[i] *= steps[i] / steps_[i];
    bias_codes.set(i, std::round((offsets.at(i).real() - drift.at(i).real()) / units[i]));
  }
  weight = dequantized_like(graph, graph.producer(weight), cast(codes, DType::I8), steps);
  bias = dequantized_like(graph, graph.producer(bias), std::move(bias_codes), units);
  graph.set_operand(node_, 1, weight);
  graph.set_operand(node_, 2, bias);
}

}  // namespace rewrite
