#include "ir/eval/vectors.hpp"

#include <atomic>

namespace rewrite {
namespace {

std::atomic<InstructionSet>& chosen_set() {
  static std::atomic<InstructionSet> chosen = available_instruction_sets().back();
  return chosen;
}

}  // namespace

std::vector<InstructionSet> available_instruction_sets() {
  std::vector<InstructionSet> sets{InstructionSet::Portable};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    sets.push_back(InstructionSet::Avx2);
    if (__builtin_cpu_supports("avx512f")) sets.push_back(InstructionSet::Avx512);
  }
#endif
  return sets;
}

InstructionSet instruction_set() { return chosen_set().load(std::memory_order_relaxed); }

void use_instruction_set(InstructionSet chosen) { chosen_set() = chosen; }

}  // namespace rewrite
