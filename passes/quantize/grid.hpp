// Chooses the scale and zero point for tensors that share them, from what calibration saw.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "ir/dtype.hpp"
#include "passes/quantize/distribution.hpp"
#include "passes/quantize/quantize.hpp"

namespace rewrite {

/// The integers that activations become.
struct Codes {
  DType dtype;
  std::int64_t min;
  std::int64_t max;

  /// Then the zero point is 0.
  [[nodiscard]] bool is_symmetric() const { return min == -max; }
  [[nodiscard]] double steps() const { return static_cast<double>(max - min); }
};

constexpr Codes kInt8Codes{DType::I8, -128, 127};
constexpr Codes kInt16Codes{DType::I16, -32767, 32767};

struct Grid {
  double scale;
  std::int64_t zero;
  Codes codes;
  /// What tables read for the zero point. Only values on one side of zero have anything but zero here.
  double in_place_of_zero = 0;
};

/// Magnitudes on either side of zero.
struct Bounds {
  double below = std::numeric_limits<double>::infinity();
  double above = std::numeric_limits<double>::infinity();
};

/// What one tensor asks of its grid.
struct Demand {
  const Distribution* distribution;
  Bounds useful;         ///< its users can't tell values beyond these from the bounds themselves
  bool may_clip = true;  ///< whether an error counts the same wherever it is
};

/// Whether the smallest of these positive values is still many steps, on a grid that holds the largest.
[[nodiscard]] bool keeps_relative_precision(const Distribution& positive, const Codes& codes);

/// It reaches at least `headroom` times as far as the values did, if that is of use.
[[nodiscard]] Grid choose_grid(std::span<const Demand> demands, const Codes& codes, RangeMethod method,
                               double headroom = 0);

}  // namespace rewrite
