// What quantization costs in accuracy, as a ratio of signal to noise in decibels.
#pragma once

#include <span>
#include <vector>

#include "ir/eval/evaluate.hpp"
#include "passes/quantize/quantize.hpp"

namespace rewrite {

/// Figures are always finite: no noise at all gives this one, and NaN gives its negative.
inline constexpr double kExactDb = 150;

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

/// Runs a quantized graph with only some of its roundings at work. A layer is an op of the user's model, with the
/// activation that is fused into it and the ops that keep its grid. The arguments must outlive this.
class Simulation {
 public:
  Simulation(const Graph& quantized, std::span<const Rounding> roundings, const Baseline& baseline);

  /// Those that round anything, in model order.
  [[nodiscard]] const std::vector<OriginId>& layers() const { return layers_; }
  [[nodiscard]] std::vector<LayerAccuracy> measure_layers() const;
  /// For each of `layers()`: the model's figure if only its activations were rounded, and no weight.
  [[nodiscard]] std::vector<double> activations_alone_db() const;
  /// The model's figure if all but the activations of these layers were rounded.
  [[nodiscard]] double snr_db_sparing(std::span<const OriginId> layers) const;

 private:
  /// A node, or a rounding, whose only operand is then the value before it.
  struct Step {
    NodeId node;
    std::vector<ValueId> operands;
    const Rounding* rounding = nullptr;
    OriginId layer;
    Tensor rounded_constant;
  };
  using Values = IdMap<ValueId, Tensor>;
  using Switches = std::function<bool(const Step&)>;

  void list_steps(std::span<const Rounding> roundings);
  void assign_layers();
  [[nodiscard]] std::vector<Tensor> compute(const Step& step, const std::vector<Tensor>& operands, bool rounds) const;
  [[nodiscard]] Values run_exactly(const std::vector<Tensor>& inputs) const;
  [[nodiscard]] std::vector<Tensor> rerun(const Values& exact, const Switches& is_on, const ValueObserver& seen) const;
  [[nodiscard]] double snr_db(const Switches& is_on) const;
  [[nodiscard]] std::vector<double> each_alone_db(bool with_weights) const;

  const Graph& graph_;
  const Baseline& baseline_;
  std::vector<Step> steps_;
  IdMap<ValueId, std::size_t> last_read_;  ///< a position among the steps
  std::vector<OriginId> layers_;
  IdMap<OriginId, ValueId> layer_outputs_;
  std::vector<Values> exact_;  ///< for each sample
};

/// Whether so little of the model's answer is left that the user must be told.
[[nodiscard]] bool is_ruined(const Accuracy& accuracy);

}  // namespace rewrite
