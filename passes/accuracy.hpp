// What quantization costs in accuracy, as a ratio of signal to noise in decibels.
#pragma once

#include <span>
#include <vector>

#include "ir/eval/evaluate.hpp"
#include "passes/quantize/quantize.hpp"

namespace rewrite {

/// Figures are always finite: no noise at all gives this one, and NaN gives its negative.
inline constexpr double kExactDb = 150;

/// The power of a signal and of its noise, summed over tensors.
class Powers {
 public:
  void add(const Tensor& exact, const Tensor& noisy);
  /// Where there is no signal, there is none to lose.
  [[nodiscard]] double ratio_db() const;

 private:
  double signal_ = 0;
  double noise_ = 0;
};

/// Rounding may make a run fail, as by pushing an index out of range, and no answer is worse than that.
[[nodiscard]] double or_worst(const std::function<double()>& measure);

struct LayerAccuracy {
  OriginId origin;
  double snr_db = 0;        ///< float against quantized, at this layer's output
  double alone_snr_db = 0;  ///< of the model's outputs if only this layer were quantized: the lower, the more damage
};

struct Accuracy {
  double snr_db = 0;                  ///< of the model's worst output
  std::vector<LayerAccuracy> layers;  ///< in model order; only if asked for
  std::vector<OriginId> widened;      ///< the layers that got 16 bits to reach a figure, the most damaging first
};

/// The float model's answers, to hold others against.
class Baseline {
 public:
  /// Runs the graph on at most `most` of the samples, evenly spread.
  Baseline(const Graph& exact, const Samples& samples, std::size_t most);

  [[nodiscard]] double snr_db(const Graph& quantized) const;
  /// Given the outputs for each of `inputs()`.
  [[nodiscard]] double snr_db(std::span<const std::vector<Tensor>> outputs) const;
  [[nodiscard]] const std::vector<std::vector<Tensor>>& inputs() const { return inputs_; }

 private:
  std::vector<std::vector<Tensor>> inputs_;
  std::vector<std::vector<Tensor>> outputs_;
  std::vector<std::size_t> judged_;  ///< positions among the outputs
};

/// Whether so little of the model's answer is left that the user must be told.
[[nodiscard]] bool is_ruined(const Accuracy& accuracy);

}  // namespace rewrite
