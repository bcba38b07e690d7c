#include "passes/accuracy.hpp"

#include <algorithm>
#include <cmath>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/tensor_ops.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/support/os/parallel.hpp"

namespace rewrite {
namespace {

/// Below this, the noise is a third of the signal's amplitude or more.
constexpr double kRuinedDb = 10;
/// From here on a value is a mask, which is meant to saturate.
constexpr double kLargestSignal = 1e30;

/// What the caller gets, less indices and flags if there are floats too: their distance means little.
std::vector<std::size_t> judged_outputs(const Graph& graph) {
  std::vector<std::size_t> floats;
  std::vector<std::size_t> others;
  for (const auto& [i, output] : ranges::views::enumerate(graph.outputs())) {
    if (!output.updates) (is_float(graph.type(graph.value_of(output)).dtype()) ? floats : others).push_back(i);
  }
  return floats.empty() ? others : floats;
}

}  // namespace

void Powers::add(const Tensor& exact, const Tensor& noisy) {
  const Tensor wanted = cast(exact, DType::F32);
  const Tensor got = cast(noisy, DType::F32);
  const std::span<const float> right = wanted.data<float>();
  const std::span<const float> wrong = got.data<float>();
  for (std::size_t i = 0; i < right.size(); ++i) {
    const double value = right[i];
    if (std::isnan(value) || std::abs(value) >= kLargestSignal) continue;
    signal_ += value * value;
    noise_ += (wrong[i] - value) * (wrong[i] - value);
  }
}

double Powers::ratio_db() const {
  if (noise_ == 0 || signal_ == 0) return kExactDb;
  return std::isfinite(noise_) ? std::clamp(10 * std::log10(signal_ / noise_), -kExactDb, kExactDb) : -kExactDb;
}

double or_worst(const std::function<double()>& measure) {
  try {
    return measure();
  } catch (const Error&) {
    return -kExactDb;
  }
}

Baseline::Baseline(const Graph& exact, const Samples& samples, std::size_t most)
    : inputs_(std::min(most, samples.count)), outputs_(inputs_.size()), judged_(judged_outputs(exact)) {
  parallel_for(std::ssize(inputs_), [&](std::int64_t i) {
    inputs_[i] = samples.at(i * samples.count / inputs_.size());
    outputs_[i] = evaluate(exact, inputs_[i]);
  });
}

double Baseline::snr_db(const Graph& quantized) const {
  return or_worst([&] {
    std::vector<std::vector<Tensor>> outputs(inputs_.size());
    parallel_for(std::ssize(inputs_), [&](std::int64_t i) { outputs[i] = evaluate(quantized, inputs_[i]); });
    return snr_db(outputs);
  });
}

double Baseline::snr_db(std::span<const std::vector<Tensor>> outputs) const {
  double worst = kExactDb;
  for (const std::size_t position : judged_) {
    Powers powers;
    for (const auto& [exact, noisy] : ranges::views::zip(outputs_, outputs))
      powers.add(exact[position], noisy[position]);
    worst = std::min(worst, powers.ratio_db());
  }
  return worst;
}

bool is_ruined(const Accuracy& accuracy) { return accuracy.snr_db < kRuinedDb; }

}  // namespace rewrite
