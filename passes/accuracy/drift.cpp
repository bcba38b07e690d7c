#include "passes/accuracy/drift.hpp"

#include <algorithm>
#include <cmath>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/compute.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/support/os/parallel.hpp"
#include "passes/accuracy/steps.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kFewestSamplesForDrift = 4;
/// A bias leaves half of an int32 to the products, and a correction may take a little of that.
constexpr double kLargestBiasCode = 0x1.1p30;

/// Of each channel.
Tensor mean_error(const Tensor& noisy, const Tensor& exact, std::int64_t axis) {
  Shape others = counting(exact.type().rank());
  std::erase(others, axis);
  return cast(run_op("mean", {run_op("sub", {noisy, exact})}, {others}), DType::F64);
}

/// The mean over the samples, drawn towards zero as far as they disagree about it.
double drift_of(std::span<const Tensor> errors, std::int64_t channel) {
  const auto count = static_cast<double>(errors.size());
  double mean = 0;
  for (const Tensor& sample : errors) mean += sample.data<double>()[channel] / count;
  double doubt = 0;
  for (const Tensor& sample : errors)
    doubt += std::pow(sample.data<double>()[channel] - mean, 2) / (count * (count - 1));
  return mean * mean > doubt ? mean - (doubt / mean) : 0;
}

class DriftCorrector {
 public:
  DriftCorrector(Graph& graph, const Samples& samples, const Engine& engine)
      : graph_(graph), engine_(engine), runs_(2 * samples.count) {
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      const std::vector<Tensor> sample = samples.at(i / 2);
      for (const auto& [input, tensor] : ranges::views::zip(graph.inputs(), sample)) runs_[i][input.value] = tensor;
    }
  }

  void run(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      if (graph_.result_count(step.node) == 0) continue;
      take(step);
      if (step.rounding != nullptr && !step.rounding->grid) is_parameter_[step.rounding->value] = true;
      if (step.operands.size() == 3 && is_parameter_.get(step.operands.back())) correct(step);
      for (IdMap<ValueId, Tensor>& run : runs_) {
        for (const ValueId value : step.last_reads) run[value] = {};
      }
    }
  }

 private:
  /// The even runs are exact, and the odd ones round. What reads nothing is computed once for each kind.
  void take(const Step& step) {
    const std::int64_t distinct = step.operands.empty() ? 2 : std::ssize(runs_);
    std::vector<std::vector<Tensor>> results(distinct);
    parallel_for(distinct, [&](std::int64_t i) {
      std::vector<Tensor> operands;
      operands.reserve(step.operands.size());
      for (const ValueId operand : step.operands) operands.push_back(runs_[i].get(operand));
      results[i] = run_step(graph_, step, operands, i % 2 == 1);
    });
    for (auto&& [i, run] : ranges::views::enumerate(runs_)) {
      for (const auto& [at, result] : ranges::views::enumerate(results[i % distinct]))
        run[graph_.result(step.node, at)] = result;
    }
  }

  void correct(const Step& layer) {
    const ValueId result = graph_.result(layer.node);
    const Attr axis = engine_.call(graph_, "quantize.weights", "axis_to_correct", {result});
    if (axis.is_none()) return;
    std::vector<Tensor> errors(runs_.size() / 2);
    parallel_for(std::ssize(errors), [&](std::int64_t i) {
      errors[i] = mean_error(runs_[(2 * i) + 1].get(result), runs_[2 * i].get(result), axis.integer());
    });

    const NodeId dequantize = graph_.producer(layer.operands.back());
    Tensor codes = evaluate_constant(graph_, graph_.operands(dequantize).front()).clone();
    const auto values_of = [&](const Tensor& some) { return evaluate_node(graph_, dequantize, {&some, 1}).front(); };
    const Tensor before = values_of(codes);
    const Tensor units = values_of(Tensor::filled(codes.type(), 1));
    for (std::int64_t i = 0; i < codes.size(); ++i) {
      const double code = std::round(codes.at(i).real() - (drift_of(errors, i) / units.at(i).real()));
      if (std::abs(code) < kLargestBiasCode) codes.set(i, code);
    }
    const Tensor shift = along_axis(run_op("sub", {values_of(codes), before}), graph_.type(result), axis.integer());
    parallel_for(std::ssize(errors), [&](std::int64_t i) {
      runs_[(2 * i) + 1][result] = run_op("add", {runs_[(2 * i) + 1].get(result), shift});
    });
    graph_.set_operand(dequantize, 0, graph_.add_constant(std::move(codes)));
  }

  Graph& graph_;
  const Engine& engine_;
  std::vector<IdMap<ValueId, Tensor>> runs_;
  IdMap<ValueId, bool> is_parameter_;
};

}  // namespace

void correct_drift(Graph& quantized, std::span<const Rounding> roundings, const Samples& samples,
                   const Engine& engine) {
  if (samples.count < kFewestSamplesForDrift) return;
  DriftCorrector(quantized, samples, engine).run(steps_of(quantized, roundings));
  quantized.erase_unused();
}

}  // namespace rewrite
