// Functions of one float that the standard library lacks, or has only in a form that can't be vectorized.
#pragma once

#include <cmath>
#include <limits>

namespace rewrite {

template <typename T>
[[nodiscard]] T round_half_even(T x) {
  // From here up a float has no fraction, so adding this rounds one away.
  constexpr T kWhole = 1 / std::numeric_limits<T>::epsilon();
  const T magnitude = std::fabs(x);
  return std::copysign(magnitude < kWhole ? (magnitude + kWhole) - kWhole : magnitude, x);
}

[[nodiscard]] double inverse_erf(double y);

}  // namespace rewrite
