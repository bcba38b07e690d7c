// Which layers the noise of quantization comes from.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "passes/accuracy.hpp"

namespace rewrite {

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

}  // namespace rewrite
