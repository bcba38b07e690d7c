// Which layers the noise of quantization comes from.
#pragma once

#include <span>
#include <vector>

#include "passes/accuracy/baseline.hpp"
#include "patterns/driver.hpp"

namespace rewrite {

/// For each layer that rounds anything, in model order, on the baseline's first sample. The layers
/// that do most damage are run with only their own roundings at work, and the damage of the others is estimated.
[[nodiscard]] std::vector<LayerAccuracy> measure_layers(const Graph& quantized, std::span<const Rounding> roundings,
                                                        const Baseline& baseline, const Engine& engine);

}  // namespace rewrite
