#include "passes/calls.hpp"

#include <algorithm>
#include <memory>

#include <range/v3/view/zip.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kMostBytesOfKeptState = std::size_t{1} << 28;

/// The state that some of a method's calls met, with no tensor for its other inputs.
struct KeptState {
  KeptState(const Graph& graph, std::size_t calls) {
    std::size_t bytes = 0;
    for (const Input& input : graph.inputs()) bytes += input.state ? input.state.bytes().size() : 0;
    stride = 1 + (bytes * calls / kMostBytesOfKeptState);
  }

  std::size_t stride;
  std::vector<std::vector<Tensor>> inputs;
};

}  // namespace

bool has_state(const Graph& graph) {
  return std::ranges::any_of(graph.inputs(), [](const Input& input) { return bool(input.state); });
}

std::vector<Tensor> Session::call(const Graph& graph, std::vector<Tensor>& inputs) {
  std::vector<Tensor> continued = inputs;
  for (auto&& [input, tensor] : ranges::views::zip(graph.inputs(), continued)) {
    if (input.state && state_.contains(input.name)) tensor = state_[input.name];
  }
  std::vector<Tensor> outputs;
  try {
    outputs = evaluate(graph, continued);
    inputs = std::move(continued);
  } catch (const Error&) {
    if (state_.empty()) throw;
    state_.clear();
    outputs = evaluate(graph, inputs);
  }
  for (const auto& [output, tensor] : ranges::views::zip(graph.outputs(), outputs)) {
    if (output.updates && graph.inputs()[*output.updates].state) state_[graph.inputs()[*output.updates].name] = tensor;
  }
  return outputs;
}

std::vector<Samples> in_sequence(std::span<const Graph* const> methods, std::span<const Samples> samples) {
  std::vector<Samples> sequenced(samples.begin(), samples.end());
  if (std::ranges::none_of(methods, [](const Graph* method) { return has_state(*method); })) return sequenced;
  std::vector<std::shared_ptr<KeptState>> kept;
  for (const auto& [method, own] : ranges::views::zip(methods, samples))
    kept.push_back(std::make_shared<KeptState>(*method, own.count));

  Session session;
  for (std::size_t index = 0; index < std::ranges::max(samples, {}, &Samples::count).count; ++index) {
    for (const auto& [method, own, state] : ranges::views::zip(methods, samples, kept)) {
      if (index >= own.count || !has_state(*method)) continue;
      std::vector<Tensor> inputs = own.at(index);
      (void)session.call(*method, inputs);
      for (auto&& [input, tensor] : ranges::views::zip(method->inputs(), inputs)) {
        if (!input.state) tensor = {};
      }
      if (index % state->stride == 0) state->inputs.push_back(std::move(inputs));
    }
  }
  for (auto&& [each, state] : ranges::views::zip(sequenced, kept)) {
    if (state->inputs.empty()) continue;
    each.at = [at = each.at, state = state](std::size_t index) {
      std::vector<Tensor> inputs = at(index);
      for (auto&& [tensor, met] : ranges::views::zip(inputs, state->inputs[index / state->stride])) {
        if (met) tensor = met;
      }
      return inputs;
    };
  }
  return sequenced;
}

Samples in_sequence(const Graph& graph, const Samples& samples) {
  const Graph* const method = &graph;
  return in_sequence({&method, 1}, {&samples, 1}).front();
}

}  // namespace rewrite
