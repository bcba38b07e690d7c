#include "passes/accuracy/simulation.hpp"

#include <algorithm>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/transform.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/support/os/parallel.hpp"
#include "passes/accuracy/damage.hpp"
#include "passes/accuracy/steps.hpp"

namespace rewrite {
namespace {

/// Each takes a run.
constexpr std::size_t kMostLayersRunAlone = 16;
/// The one sample is probed this often, which steadies the estimates.
constexpr std::size_t kProbes = 2;

/// Runs a quantized graph with only some of its roundings at work.
class Simulation {
 public:
  Simulation(const Graph& quantized, std::span<const Rounding> roundings, const std::vector<Tensor>& inputs)
      : graph_(quantized), steps_(steps_of(quantized, roundings)) {
    run_exactly(inputs);
  }

  [[nodiscard]] const Tensor& exact(ValueId value) { return exact_[value]; }

  /// With the roundings of one layer, or of all if it is no id. Computes only what those can change.
  [[nodiscard]] std::vector<Tensor> rerun(OriginId layer, const ValueObserver& seen = {}) const {
    IdMap<ValueId, Tensor> changed;
    std::vector<Tensor> outputs;
    for (const Step& step : steps_) {
      const bool rounds = step.rounding != nullptr && (!layer || step.rounding->layer == layer);
      bool differs = rounds;
      std::vector<Tensor> operands;
      for (const ValueId operand : step.operands) {
        differs = differs || changed[operand];
        operands.push_back(changed[operand] ? changed[operand] : exact_.get(operand));
      }
      for (const ValueId operand : step.last_reads) changed[operand] = {};
      if (graph_.result_count(step.node) == 0) {
        outputs.push_back(operands.front());
      } else if (differs) {
        const std::vector<Tensor> results = run_step(graph_, step, operands, rounds);
        for (const auto& [i, result] : ranges::views::enumerate(results)) changed[graph_.result(step.node, i)] = result;
        if (seen) seen(graph_.result(step.node), results.front());
      }
    }
    return outputs;
  }

 private:
  void run_exactly(const std::vector<Tensor>& inputs) {
    for (const auto& [input, tensor] : ranges::views::zip(graph_.inputs(), inputs)) exact_[input.value] = tensor;
    for (const Step& step : steps_) {
      if (graph_.result_count(step.node) == 0) continue;
      const auto operands =
          step.operands | ranges::views::transform([&](ValueId each) { return exact_.get(each); }) | ranges::to_vector;
      const std::vector<Tensor> results = run_step(graph_, step, operands, false);
      for (const auto& [i, result] : ranges::views::enumerate(results)) exact_[graph_.result(step.node, i)] = result;
    }
  }

  const Graph& graph_;
  std::vector<Step> steps_;
  IdMap<ValueId, Tensor> exact_;
};

/// The last rounding of each layer that is more than its grid passed on, in model order.
std::vector<const Rounding*> layer_results(const Graph& graph, std::span<const Rounding> roundings) {
  std::vector<const Rounding*> results;
  IdMap<OriginId, std::optional<std::size_t>> positions;
  for (const Rounding& rounding : roundings) {
    if (!rounding.layer) continue;
    const std::optional<std::size_t> position = positions.get(rounding.layer);
    if (!position) {
      positions[rounding.layer] = results.size();
      results.push_back(&rounding);
    } else if (results[*position]->grid != rounding.grid ||
               graph.origin_id(graph.producer(rounding.value)) == rounding.layer) {
      results[*position] = &rounding;
    }
  }
  return results;
}

}  // namespace

std::vector<LayerAccuracy> measure_layers(const Graph& quantized, std::span<const Rounding> roundings,
                                          const Baseline& baseline, const Engine& engine) {
  const std::vector<const Rounding*> results = layer_results(quantized, roundings);
  if (results.empty()) return {};
  const Samples first{kProbes, [&](std::size_t) { return baseline.sample(0); }};
  std::vector<LayerAccuracy> layers;
  layers.reserve(results.size());
  const IdMap<OriginId, Damage> estimates =
      results.size() > kMostLayersRunAlone ? estimate_damage(quantized, roundings, first, baseline.answers(), engine)
                                           : IdMap<OriginId, Damage>();
  IdMap<ValueId, LayerAccuracy*> ending_in;
  std::vector<LayerAccuracy*> worst;
  for (const Rounding* result : results) {
    const Damage damage = estimates.get(result->layer);
    layers.push_back({result->layer, kExactDb, decibels_of(damage.activations + damage.weights)});
    worst.push_back(ending_in[result->value] = &layers.back());
  }

  Simulation simulation(quantized, roundings, first.at(0));
  (void)simulation.rerun({}, [&](ValueId value, const Tensor& noisy) {
    if (ending_in.get(value) == nullptr) return;
    Powers powers;
    powers.add(simulation.exact(value), noisy);
    ending_in[value]->snr_db = powers.ratio_db();
  });
  std::ranges::stable_sort(worst, {}, &LayerAccuracy::alone_snr_db);
  worst.resize(std::min(worst.size(), kMostLayersRunAlone));
  parallel_for(std::ssize(worst), [&](std::int64_t i) {
    worst[i]->alone_snr_db = or_worst([&] { return baseline.snr_db(simulation.rerun(worst[i]->origin)); });
  });
  return layers;
}

}  // namespace rewrite
