// Fast passes over many floats, for calibration. Each leaves out NaN, and magnitudes from `limit` up.
#pragma once

#include <cstdint>
#include <span>

namespace rewrite {

struct ValueRange {
  float low;                   ///< `limit`, if no value counts
  float high;                  ///< its negative, likewise
  bool exceeds_below = false;  ///< whether a negative number was left out
  bool exceeds_above = false;
};

[[nodiscard]] ValueRange range_of(std::span<const float> values, float limit);

/// Adds each value other than zero to the bin `magnitude * bins_per_unit`, which must exist: of the first half of
/// `counts` if it is negative, and else of the second.
void count_magnitudes(std::span<const float> values, float limit, float bins_per_unit, std::span<std::uint64_t> counts);

}  // namespace rewrite
