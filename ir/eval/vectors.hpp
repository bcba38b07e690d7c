// The vector instructions that kernels use. They are chosen at run time, and no result depends on the choice.
#pragma once

#include <cstdint>
#include <vector>

namespace rewrite {

/// `Avx2` includes fused multiply-add.
enum class InstructionSet : std::uint8_t { Portable, Avx2, Avx512 };

/// Those that this machine has, the fastest last.
[[nodiscard]] std::vector<InstructionSet> available_instruction_sets();
/// The fastest, unless `use_instruction_set` has chosen another of those that are available.
[[nodiscard]] InstructionSet instruction_set();
void use_instruction_set(InstructionSet chosen);

#ifdef __x86_64__
template <typename Loop>
[[gnu::target("avx2,fma"), gnu::flatten]] auto with_avx2(const Loop& loop) {
  return loop();
}

template <typename Loop>
[[gnu::target("avx512f,avx2,fma"), gnu::flatten]] auto with_avx512(const Loop& loop) {
  return loop();
}
#endif

/// Calls `loop`, compiled once more for AVX2. Loops that wait for memory gain nothing from wider vectors than that.
template <typename Loop>
auto vectorized(const Loop& loop) {
#ifdef __x86_64__
  if (instruction_set() != InstructionSet::Portable) return with_avx2(loop);
#endif
  return loop();
}

}  // namespace rewrite
