// A vector of elements in each instruction set, with the few operations that sums of products need.
// Vectors are passed by reference, because how they are passed by value depends on the instruction set.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "ir/eval/vectors.hpp"

namespace rewrite {

template <typename T, int Bytes>
struct Lanes {
  static constexpr std::int64_t kCount = Bytes / sizeof(T);

  void load(const T* from) { std::memcpy(&values, from, Bytes); }
  void store(T* to) const { std::memcpy(to, &values, Bytes); }

  /// Unsigned integers wrap.
  [[gnu::vector_size(Bytes)]] std::conditional_t<std::is_integral_v<T>, std::uint64_t, T> values;
};

/// sums += factor * terms, rounded once.
template <typename T>
void multiply_add(Lanes<T, 16>& sums, T factor, const Lanes<T, 16>& terms) {
  if constexpr (std::is_integral_v<T>) {
    sums.values += static_cast<std::uint64_t>(factor) * terms.values;
  } else {
    for (int i = 0; i < Lanes<T, 16>::kCount; ++i) sums.values[i] = std::fma(factor, terms.values[i], sums.values[i]);
  }
}

#ifdef __x86_64__
// NOLINTBEGIN(portability-simd-intrinsics): the portable form is above
[[gnu::target("avx2,fma")]] inline void multiply_add(Lanes<float, 32>& sums, float factor,
                                                     const Lanes<float, 32>& terms) {
  sums.values = _mm256_fmadd_ps(_mm256_set1_ps(factor), terms.values, sums.values);
}
[[gnu::target("avx2,fma")]] inline void multiply_add(Lanes<double, 32>& sums, double factor,
                                                     const Lanes<double, 32>& terms) {
  sums.values = _mm256_fmadd_pd(_mm256_set1_pd(factor), terms.values, sums.values);
}
[[gnu::target("avx512f")]] inline void multiply_add(Lanes<float, 64>& sums, float factor,
                                                    const Lanes<float, 64>& terms) {
  sums.values = _mm512_fmadd_ps(_mm512_set1_ps(factor), terms.values, sums.values);
}
[[gnu::target("avx512f")]] inline void multiply_add(Lanes<double, 64>& sums, double factor,
                                                    const Lanes<double, 64>& terms) {
  sums.values = _mm512_fmadd_pd(_mm512_set1_pd(factor), terms.values, sums.values);
}
// NOLINTEND(portability-simd-intrinsics)
#endif

/// Calls `kernel.operator()<Lanes>()`, compiled for the instruction set in use. Clang does that only for functions that
/// are marked `always_inline`, all the way down to the operations above.
template <typename T, typename Kernel>
void with_lanes(const Kernel& kernel) {
#ifdef __x86_64__
  if constexpr (std::is_floating_point_v<T>) {
    if (instruction_set() == InstructionSet::Avx512)
      return with_avx512([&]() __attribute__((always_inline)) { kernel.template operator()<Lanes<T, 64>>(); });
    if (instruction_set() == InstructionSet::Avx2)
      return with_avx2([&]() __attribute__((always_inline)) { kernel.template operator()<Lanes<T, 32>>(); });
  }
#endif
  kernel.template operator()<Lanes<T, 16>>();
}

}  // namespace rewrite
