// What the TOSA kernels share. Where the specification leaves an integer result unpredictable, they throw.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/eval/elementwise.hpp"

namespace rewrite {

std::vector<NamedKernel> tosa_elementwise_kernels();
std::vector<NamedKernel> tosa_window_kernels();

/// The integers of a dtype.
class IntegerRange {
 public:
  explicit IntegerRange(DType dtype)
      : dtype_(dtype), lowest_(lowest_integer(dtype)), highest_(highest_integer(dtype)) {}

  [[nodiscard]] std::int64_t saturated(std::int64_t value) const { return std::clamp(value, lowest_, highest_); }
  /// Throws if the value is outside.
  [[nodiscard]] std::int64_t checked(std::int64_t value) const {
    if (value < lowest_ || value > highest_) throw_overflow(value);
    return value;
  }

 private:
  [[noreturn]] void throw_overflow(std::int64_t value) const;

  DType dtype_;
  std::int64_t lowest_;
  std::int64_t highest_;
};

/// A result that was computed in a wider dtype, as `dtype`. Integers must fit.
[[nodiscard]] Tensor narrowed(const Tensor& wide, DType dtype);

/// value * multiplier / 2^shift, with halves rounded up. The value must fit in `shift` bits.
[[nodiscard]] std::int64_t apply_scale(std::int64_t value, std::int64_t multiplier, std::int64_t shift,
                                       bool double_round = false);

}  // namespace rewrite
