// The innermost loops of a convolution: a few pixels, times a group of a kernel's outputs.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "backends/ethos_u/simulator/weights/kernel.hpp"
#include "ir/eval/vectors.hpp"

namespace rewrite::ethos_u::npu {

/// With two vectors of sums for each, these fill the registers of AVX2.
constexpr std::size_t kPixelsAtOnce = 6;

/// The first element under each pixel's window.
template <typename T>
using WindowCorners = std::array<const T*, kPixelsAtOnce>;
template <typename Sum>
using TileSums = std::array<std::array<Sum, Kernel::kGroup>, kPixelsAtOnce>;

/// `offsets` says how far each pair of inputs is from a corner. No sum may overflow.
template <typename Sum, typename T>
TileSums<Sum> sum_pairs_portably(const WindowCorners<T>& corners, std::span<const std::int64_t> offsets,
                                 const std::int16_t* weights) {
  TileSums<Sum> sums{};
  for (const std::int64_t offset : offsets) {
    for (std::size_t pixel = 0; pixel < kPixelsAtOnce; ++pixel) {
      const Sum first = corners[pixel][offset];
      const Sum second = corners[pixel][offset + 1];
      for (std::size_t output = 0; output < Kernel::kGroup; ++output) {
        sums[pixel][output] += (first * weights[2 * output]) + (second * weights[(2 * output) + 1]);
      }
    }
    weights += 2 * Kernel::kGroup;
  }
  return sums;
}

#ifdef __x86_64__
// NOLINTBEGIN(portability-simd-intrinsics): the portable form is above
[[gnu::target("avx2")]] inline TileSums<std::int32_t> sum_pairs_with_avx2(const WindowCorners<std::int16_t>& corners,
                                                                          std::span<const std::int64_t> offsets,
                                                                          const std::int16_t* weights) {
  struct Halves {
    __m256i low;
    __m256i high;
  };
  std::array<Halves, kPixelsAtOnce> sums{};
  for (const std::int64_t offset : offsets) {
    const __m256i low = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(weights));
    const __m256i high = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(weights + Kernel::kGroup));
#pragma GCC unroll 6
    for (std::size_t pixel = 0; pixel < kPixelsAtOnce; ++pixel) {
      std::int32_t pair = 0;
      std::memcpy(&pair, corners[pixel] + offset, sizeof pair);
      const __m256i pairs = _mm256_set1_epi32(pair);
      sums[pixel].low = _mm256_add_epi32(sums[pixel].low, _mm256_madd_epi16(pairs, low));
      sums[pixel].high = _mm256_add_epi32(sums[pixel].high, _mm256_madd_epi16(pairs, high));
    }
    weights += 2 * Kernel::kGroup;
  }
  TileSums<std::int32_t> found;
#pragma GCC unroll 6
  for (std::size_t pixel = 0; pixel < kPixelsAtOnce; ++pixel) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(found[pixel].data()), sums[pixel].low);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(found[pixel].data() + (Kernel::kGroup / 2)), sums[pixel].high);
  }
  return found;
}
// NOLINTEND(portability-simd-intrinsics)
#endif

inline TileSums<std::int32_t> sum_pairs(const WindowCorners<std::int16_t>& corners,
                                        std::span<const std::int64_t> offsets, const std::int16_t* weights) {
#ifdef __x86_64__
  if (instruction_set() != InstructionSet::Portable) return sum_pairs_with_avx2(corners, offsets, weights);
#endif
  return sum_pairs_portably<std::int32_t>(corners, offsets, weights);
}

inline TileSums<std::int64_t> sum_pairs(const WindowCorners<std::int32_t>& corners,
                                        std::span<const std::int64_t> offsets, const std::int16_t* weights) {
  return sum_pairs_portably<std::int64_t>(corners, offsets, weights);
}

/// For a depthwise kernel: `offsets` says how far each tap is from the corner.
template <typename T>
auto sum_taps(const T* corner, std::span<const std::int64_t> offsets, const std::int16_t* weights) {
  using Sum = std::conditional_t<sizeof(T) == sizeof(std::int16_t), std::int32_t, std::int64_t>;
  std::array<Sum, Kernel::kGroup> sums{};
  for (const std::int64_t offset : offsets) {
    for (std::size_t c = 0; c < Kernel::kGroup; ++c) sums[c] += Sum{corner[offset + c]} * weights[c];
    weights += Kernel::kGroup;
  }
  return sums;
}

}  // namespace rewrite::ethos_u::npu
