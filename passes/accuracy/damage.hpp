// Estimates the noise that each layer's rounding causes at the outputs, for all layers in a few runs.
#pragma once

#include <span>

#include "passes/accuracy/baseline.hpp"

namespace rewrite {

/// As shares of the signal.
struct Damage {
  double activations = 0;
  double clipping = 0;  ///< what `activations` would be if values that fit their grid were exact
  double weights = 0;
};

/// To the first order: each real error is weighed by the gradient of the float model.
[[nodiscard]] IdMap<OriginId, Damage> estimate_damage(const Graph& quantized, std::span<const Rounding> roundings,
                                                      const Samples& samples, std::span<const Answer> answers,
                                                      const Engine& engine);

}  // namespace rewrite
