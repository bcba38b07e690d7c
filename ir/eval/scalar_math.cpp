#include "ir/eval/scalar_math.hpp"

#include <numbers>

namespace rewrite {

double inverse_erf(double y) {
  const double target = std::fabs(y);
  if (!(target <= 1)) return std::numeric_limits<double>::quiet_NaN();
  if (target == 1) return y * std::numeric_limits<double>::infinity();

  // Winitzki's approximation is within 0.2%, and each step of Halley's method triples the correct digits.
  constexpr double kShape = 0.147;
  const double logarithm = std::log1p(-target * target);
  const double middle = (2 / (std::numbers::pi * kShape)) + (logarithm / 2);
  double x = std::sqrt(std::fmax(0, std::sqrt((middle * middle) - (logarithm / kShape)) - middle));
  for (int step = 0; step < 3; ++step) {
    // Near 1, only the complement still has digits to compare.
    const double excess = target < 0.5 ? std::erf(x) - target : (1 - target) - std::erfc(x);
    x -= excess / ((2 * std::numbers::inv_sqrtpi * std::exp(-x * x)) + (x * excess));
  }
  return std::copysign(x, y);
}

}  // namespace rewrite
