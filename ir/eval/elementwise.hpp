// The loop behind every pointwise kernel. It broadcasts and converts a block at a time, so that an op is only ever
// compiled as a flat loop over a compute type.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <utility>

#include "ir/eval/compute.hpp"
#include "ir/eval/vectors.hpp"

namespace rewrite {

constexpr std::size_t kMaxMappedOperands = 3;

using BlockOperands = std::array<const void*, kMaxMappedOperands>;
using BlockLoop = std::function<void(const BlockOperands& in, void* out, std::int64_t count)>;

/// Gives `loop` the operands' elements as `computed`, which is a compute dtype, and casts what it writes to `result`.
[[nodiscard]] Tensor map_blocks(Type result, DType computed, std::span<const Tensor> operands, const BlockLoop& loop);

/// All by value, so that the compiler knows that writing an element changes none of them.
template <typename T, typename Function, std::size_t... I>
[[gnu::always_inline]] inline void apply_to_elements(Function apply, BlockOperands in, void* out, std::int64_t count,
                                                     std::index_sequence<I...>) {
  for (std::int64_t i = 0; i < count; ++i) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an 8-bit result is a number
    static_cast<T*>(out)[i] = static_cast<T>(apply(static_cast<const T*>(in[I])[i]...));
  }
}

/// The tensor of `function(elements...)`, with an element of each of `Arity` operands, all as `T`.
template <typename T, std::size_t Arity, typename Function>
[[nodiscard]] Tensor map_elements(Type result, std::span<const Tensor> operands, Function function) {
  static_assert(Arity <= kMaxMappedOperands);
  return map_blocks(result, kDTypeOf<T>, operands, [function](const BlockOperands& in, void* out, std::int64_t count) {
    const auto loop = [&] { apply_to_elements<T>(function, in, out, count, std::make_index_sequence<Arity>()); };
    // Only floats are common enough to be worth compiling twice.
    if constexpr (std::is_same_v<T, float>) {
      vectorized(loop);
    } else {
      loop();
    }
  });
}

}  // namespace rewrite
