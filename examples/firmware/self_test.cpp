// Runs the test vector of a header that `rewrite compile --header kws.h` wrote, as firmware would at start-up.
// Link it with ExecuTorch's runtime, the kernels that the summary lists, and the backend for the board's NPU.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include <executorch/extension/data_loader/buffer_data_loader.h>
#include <executorch/runtime/executor/method.h>
#include <executorch/runtime/executor/program.h>
#include <executorch/runtime/platform/runtime.h>

#include "kws.h"

namespace {

namespace et = executorch::runtime;

alignas(16) uint8_t method_memory[64 * 1024];  // for the runtime's own tables
alignas(16) uint8_t tensor_memory[KWS_MEMORY_BYTES];

bool passes_self_test() {
  executorch::extension::BufferDataLoader loader(kws_program, KWS_PROGRAM_BYTES);
  et::Result<et::Program> program = et::Program::load(&loader);
  if (!program.ok()) return false;

  et::MemoryAllocator method_allocator(sizeof method_memory, method_memory);
  et::MemoryAllocator scratch_allocator(KWS_SCRATCH_BYTES, tensor_memory + KWS_SCRATCH_OFFSET);
  et::Span<uint8_t> planned(tensor_memory + KWS_ARENA_OFFSET, KWS_ARENA_BYTES);
  et::HierarchicalAllocator planned_memory({&planned, 1});
  et::MemoryManager memory(&method_allocator, &planned_memory, &scratch_allocator);
  et::Result<et::Method> method = program->load_method("forward", &memory);
  if (!method.ok()) return false;

  const et::EValue input = method->get_input(0);
  std::copy_n(kws_input0_test, KWS_INPUT0_SIZE, input.toTensor().mutable_data_ptr<kws_input0_t>());
  if (method->set_input(input, 0) != et::Error::Ok || method->execute() != et::Error::Ok) return false;

  const auto* result = method->get_output(0).toTensor().const_data_ptr<kws_output0_t>();
  const double tolerance = std::is_integral_v<kws_output0_t> ? 1 : 1e-3;
  return std::equal(result, result + KWS_OUTPUT0_SIZE, kws_output0_test,
                    [&](double got, double wanted) { return std::fabs(got - wanted) <= tolerance; });
}

}  // namespace

int main() {
  et::runtime_init();
  const bool passed = passes_self_test();
  std::puts(passed ? "the self-test passes" : "the self-test fails");
  return passed ? 0 : 1;
}
