#include "driver/tflite_micro.hpp"

#include <set>

#include "driver/budget.hpp"
#include "driver/micro_arena.hpp"
#include "passes/memory_plan.hpp"

namespace rewrite {
namespace {

std::vector<micro::Edge> edges_of(const std::vector<Port>& ports) {
  std::vector<micro::Edge> edges;
  for (const Port& port : ports) {
    edges.push_back({port.name});
    if (port.coding && !is_float(port.type.dtype()))
      edges.back().grid =
          std::vector<Attr>{static_cast<double>(static_cast<float>(port.coding->scale)), port.coding->zero};
  }
  return edges;
}

std::vector<std::string> opcodes_in(const micro::Listing& listing) {
  std::set<std::string> opcodes;
  for (const micro::Routine& routine : listing) {
    for (const micro::Step& step : routine.steps) opcodes.insert(step.opcode);
  }
  return {opcodes.begin(), opcodes.end()};
}

/// With the payloads that the delegates have now.
Image micro_image(micro::Listing listing, const Program& program, const PayloadMaker& payloads) {
  Footprint size;
  std::vector<DriverCall> calls;
  for (const Delegate& delegate : program.delegates) {
    calls.push_back(payloads.backend().driver_call(payloads.of(delegate)));
    size = size.with(payloads.of(delegate).costs);
  }
  const Graph* const main = &program.main;
  const std::int64_t tensor_bytes = plan_micro_arena(listing, calls) + lay_out_state({&main, 1}).bytes;
  const Bytes file = micro::write_tflite(listing);
  size.arena_bytes = tensor_bytes - size.scratch_bytes;
  size.flash_bytes = std::ssize(file);
  Image image{{file}, size, {opcodes_in(listing)}};
  image.notes = {fmt::format(
      "the tensors take {} bytes of TFLite Micro's arena; its own records and its kernels' buffers come on top",
      tensor_bytes)};
  if (size.fast_scratch_bytes > 0)
    image.notes.push_back(
        fmt::format("give ethosu_init {} bytes of fast memory, or the results will be wrong", size.fast_scratch_bytes));
  return image;
}

}  // namespace

Image write_tflite_micro(const BoardJob& job) {
  const Compiled& compiled = job.methods.front().compiled;
  const Graph& main = compiled.program.main;
  const Graph* const method = &main;
  return fit_to_budget(job, [&](bool is_tight) {
    const MemoryPlan plan = plan_memory(main, lay_out_state({&method, 1}), {}, is_tight);
    return micro_image(
        micro::list_operators(main, plan, edges_of(compiled.ports.inputs), edges_of(compiled.ports.outputs)),
        compiled.program, job.payloads);
  });
}

}  // namespace rewrite
