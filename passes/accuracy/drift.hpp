// Takes out of each layer's results the mean error that all roundings before it have left there.
#pragma once

#include <span>

#include "passes/quantize/quantize.hpp"
#include "patterns/driver.hpp"

namespace rewrite {

/// Changes the codes of the biases, from the first layer to the last. It runs the samples side by side, exactly and
/// with roundings, so they should be few. With fewer than four it does nothing.
void correct_drift(Graph& quantized, std::span<const Rounding> roundings, const Samples& samples, const Engine& engine);

}  // namespace rewrite
