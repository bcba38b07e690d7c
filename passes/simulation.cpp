#include "passes/simulation.hpp"

#include <algorithm>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/reverse.hpp>
#include <range/v3/view/transform.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/order.hpp"
#include "ir/support/os/parallel.hpp"

namespace rewrite {

Simulation::Simulation(const Graph& quantized, std::span<const Rounding> roundings, const Baseline& baseline)
    : graph_(quantized), baseline_(baseline), exact_(baseline.inputs().size()) {
  list_steps(roundings);
  assign_layers();
  parallel_for(std::ssize(exact_), [&](std::int64_t i) { exact_[i] = run_exactly(baseline.inputs()[i]); });
}

void Simulation::list_steps(std::span<const Rounding> roundings) {
  IdMap<NodeId, const Rounding*> by_node;
  for (const Rounding& rounding : roundings) by_node[graph_.producer(rounding.value)] = &rounding;
  const std::vector<NodeId> order = topological_order(graph_);
  IdMap<NodeId, bool> is_needed;
  for (const NodeId node : order | ranges::views::reverse) {
    const bool is_output = graph_.result_count(node) == 0;
    if (!is_output && (!is_needed.get(node) || graph_.is_input(graph_.result(node)))) continue;
    Step step{node, {}, by_node.get(node)};
    if (step.rounding != nullptr && step.rounding->exact) {
      step.rounded_constant = evaluate_constant(graph_, step.rounding->value);
    } else {
      const NodeId reader = step.rounding != nullptr ? graph_.producer(graph_.operands(node).front()) : node;
      step.operands.assign(graph_.operands(reader).begin(), graph_.operands(reader).end());
    }
    for (const ValueId operand : step.operands) is_needed[graph_.producer(operand)] = true;
    steps_.push_back(std::move(step));
  }
  std::ranges::reverse(steps_);
  for (const auto& [i, step] : ranges::views::enumerate(steps_)) {
    for (const ValueId operand : step.operands) last_read_[operand] = i;
  }
}

void Simulation::assign_layers() {
  IdMap<ValueId, const Step*> rounded_by;
  IdMap<ValueId, OriginId> first_reader;
  for (const Step& step : steps_) {
    for (const ValueId operand : step.operands) {
      if (!first_reader.get(operand)) first_reader[operand] = graph_.origin_id(step.node);
    }
  }
  const auto layer_of = [&](const Step& step) {
    if (step.operands.empty() || graph_.is_input(step.operands.front())) return first_reader.get(step.rounding->value);
    const NodeId writer = graph_.producer(step.operands.front());
    for (const ValueId operand : graph_.operands(writer)) {
      const Step* before = rounded_by.get(operand);
      if (before != nullptr && before->rounding->grid == step.rounding->grid) return before->layer;
    }
    const bool is_fused = graph_.op(writer).name == "clamp" && rounded_by.get(graph_.operands(writer)[0]) == nullptr;
    return graph_.origin_id(is_fused ? graph_.producer(graph_.operands(writer)[0]) : writer);
  };
  for (Step& step : steps_) {
    if (step.rounding == nullptr) continue;
    step.layer = layer_of(step);
    rounded_by[step.rounding->value] = &step;
    if (!step.layer) continue;
    const ValueId latest = layer_outputs_.get(step.layer);
    if (!latest) layers_.push_back(step.layer);
    const bool only_passes_on = latest && rounded_by.get(latest)->rounding->grid == step.rounding->grid &&
                                graph_.origin_id(step.node) != step.layer;
    if (!only_passes_on) layer_outputs_[step.layer] = step.rounding->value;
  }
}

std::vector<Tensor> Simulation::compute(const Step& step, const std::vector<Tensor>& operands, bool rounds) const {
  if (step.rounding == nullptr) return evaluate_node(graph_, step.node, operands);
  if (step.rounding->exact) return {rounds ? step.rounded_constant : step.rounding->exact};
  if (!rounds) return operands;
  const NodeId to_codes = graph_.producer(graph_.operands(step.node).front());
  return evaluate_node(graph_, step.node, evaluate_node(graph_, to_codes, operands));
}

Simulation::Values Simulation::run_exactly(const std::vector<Tensor>& inputs) const {
  Values values;
  for (const auto& [input, tensor] : ranges::views::zip(graph_.inputs(), inputs)) values[input.value] = tensor;
  for (const Step& step : steps_) {
    if (graph_.result_count(step.node) == 0) continue;
    const auto operands =
        step.operands | ranges::views::transform([&](ValueId each) { return values.get(each); }) | ranges::to_vector;
    const std::vector<Tensor> results = compute(step, operands, false);
    for (const auto& [i, result] : ranges::views::enumerate(results)) values[graph_.result(step.node, i)] = result;
  }
  return values;
}

/// Computes only what a rounding that is on can change.
std::vector<Tensor> Simulation::rerun(const Values& exact, const Switches& is_on, const ValueObserver& seen) const {
  Values changed;
  std::vector<Tensor> outputs;
  for (const auto& [at, step] : ranges::views::enumerate(steps_)) {
    const bool rounds = step.rounding != nullptr && is_on(step);
    bool differs = rounds;
    std::vector<Tensor> operands;
    for (const ValueId operand : step.operands) {
      differs = differs || changed[operand];
      operands.push_back(changed[operand] ? changed[operand] : exact.get(operand));
    }
    for (const ValueId operand : step.operands) {
      if (last_read_.get(operand) == at) changed[operand] = {};
    }
    if (graph_.result_count(step.node) == 0) {
      outputs.push_back(operands.front());
    } else if (differs) {
      const std::vector<Tensor> results = compute(step, operands, rounds);
      for (const auto& [i, result] : ranges::views::enumerate(results)) changed[graph_.result(step.node, i)] = result;
      if (seen) seen(graph_.result(step.node), results.front());
    }
  }
  return outputs;
}

double Simulation::snr_db(const Switches& is_on) const {
  return or_worst([&] {
    std::vector<std::vector<Tensor>> outputs(exact_.size());
    parallel_for(std::ssize(exact_), [&](std::int64_t i) { outputs[i] = rerun(exact_[i], is_on, {}); });
    return baseline_.snr_db(outputs);
  });
}

std::vector<double> Simulation::each_alone_db(bool with_weights) const {
  std::vector<double> figures(layers_.size());
  parallel_for(std::ssize(layers_), [&](std::int64_t i) {
    figures[i] =
        snr_db([&](const Step& step) { return step.layer == layers_[i] && (with_weights || step.rounding->grid); });
  });
  return figures;
}

std::vector<double> Simulation::activations_alone_db() const { return each_alone_db(false); }

double Simulation::snr_db_sparing(std::span<const OriginId> layers) const {
  IdMap<OriginId, bool> is_spared;
  for (const OriginId layer : layers) is_spared[layer] = true;
  return snr_db([&](const Step& step) { return !step.rounding->grid || !is_spared.get(step.layer); });
}

std::vector<LayerAccuracy> Simulation::measure_layers() const {
  IdMap<ValueId, Powers*> powers_at;
  std::vector<Powers> powers(layers_.size());
  for (auto&& [layer, measured] : ranges::views::zip(layers_, powers)) powers_at[layer_outputs_.get(layer)] = &measured;
  for (const Values& exact : exact_) {
    const auto compare = [&](ValueId value, const Tensor& noisy) {
      if (Powers* here = powers_at.get(value)) here->add(exact.get(value), noisy);
    };
    (void)rerun(exact, [](const Step&) { return true; }, compare);
  }
  const std::vector<double> alone = each_alone_db(true);
  std::vector<LayerAccuracy> layers;
  layers.reserve(layers_.size());
  for (const auto& [layer, measured, alone_db] : ranges::views::zip(layers_, powers, alone))
    layers.push_back({layer, measured.ratio_db(), alone_db});
  return layers;
}

}  // namespace rewrite
