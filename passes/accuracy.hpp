// What quantization costs in accuracy, as a ratio of signal to noise in decibels.
#pragma once

#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

/// Figures are always finite: no noise at all gives this one, and NaN or no signal gives its negative.
inline constexpr double kExactDb = 150;

struct LayerAccuracy {
  OriginId origin;
  double snr_db = 0;        ///< float against quantized, at this layer's output
  double alone_snr_db = 0;  ///< of the model's outputs if only this layer were quantized: the lower, the more damage
};

struct Accuracy {
  double snr_db = 0;                  ///< of the model's outputs
  std::vector<LayerAccuracy> layers;  ///< in model order; only if asked for
};

}  // namespace rewrite
