// Integer arithmetic that reports overflow, for sizes that come from a user's file or rule.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

[[nodiscard]] inline std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw error("{} + {} overflows 64 bits", a, b);
  return sum;
}

[[nodiscard]] inline std::int64_t checked_sub(std::int64_t a, std::int64_t b) {
  std::int64_t difference = 0;
  if (__builtin_sub_overflow(a, b, &difference)) throw error("{} - {} overflows 64 bits", a, b);
  return difference;
}

[[nodiscard]] inline std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw error("{} * {} overflows 64 bits", a, b);
  return product;
}

/// For `dividend >= 0` and `divisor > 0`.
[[nodiscard]] constexpr std::int64_t ceil_div(std::int64_t dividend, std::int64_t divisor) {
  return (dividend / divisor) + (dividend % divisor != 0 ? 1 : 0);
}

/// The least multiple of `alignment` from `offset` on.
[[nodiscard]] constexpr std::uint64_t aligned(std::uint64_t offset, std::uint64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

[[nodiscard]] constexpr std::size_t hash_combine(std::size_t seed, std::size_t value) {
  const std::size_t mixed = (seed ^ value) * 0x9E3779B97F4A7C15ULL;
  return mixed ^ (mixed >> 32);
}

}  // namespace rewrite
