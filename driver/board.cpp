#include "driver/board.hpp"

#include <algorithm>
#include <deque>

#include <range/v3/view/zip.hpp>

#include "driver/budget.hpp"
#include "driver/overlap.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "ir/support/os/paths.hpp"
#include "passes/memory_plan.hpp"
#include "serialize/header/header.hpp"
#include "serialize/pte/pte.hpp"

namespace rewrite {
namespace {

/// As ExecuTorch names them, for the ports whose caller does the converting. An output with a name of its own has one
/// for that. Those of further methods begin with the method's name.
std::vector<ConstantMethod> coding_methods(std::span<const CompiledMethod> methods) {
  std::vector<ConstantMethod> constants;
  for (const CompiledMethod& method : methods) {
    const Ports& ports = method.compiled.ports;
    const std::string prefix = &method == methods.data() ? "" : method.name + "_";
    for (const auto& [side, list] : {std::pair{"input", &ports.inputs}, std::pair{"output", &ports.outputs}}) {
      for (std::size_t i = 0; i < list->size(); ++i) {
        const Port& port = (*list)[i];
        if (list == &ports.outputs && port.name != fmt::format("output_{}", i))
          constants.push_back({fmt::format("{}output{}_name", prefix, i), Symbol(port.name)});
        if (!port.coding || is_float(port.type.dtype())) continue;
        constants.push_back({fmt::format("{}{}{}_scale", prefix, side, i), port.coding->scale});
        constants.push_back({fmt::format("{}{}{}_zp", prefix, side, i), port.coding->zero});
      }
    }
  }
  return constants;
}

std::int64_t temporary_bytes_of(Graph main, const Target& host) {
  std::int64_t most = 0;
  apply_throughout(main, [&](Graph& graph) {
    for (const NodeId node : topological_order(graph)) most = std::max(most, host.temporary_bytes(graph, node));
  });
  return most;
}

/// The methods of the file, with their memory planned.
class PlannedMethods {
 public:
  PlannedMethods(std::span<const CompiledMethod> methods, const Target& host) {
    std::vector<const Graph*> graphs;
    for (const CompiledMethod& method : methods) graphs.push_back(&method.compiled.program.main);
    const StateLayout state = lay_out_state(graphs);
    const auto add = [&](std::string_view name, const Program& program) {
      all_.push_back(
          {std::string(name), program, plans_.emplace_back(plan_memory(program.main, state, host.kernels, true))});
    };
    for (const CompiledMethod& method : methods) add(method.name, method.compiled.program);
    reset_.main = resetting_graph(graphs);
    if (!reset_.main.inputs().empty() && std::ranges::count(methods, kResetMethod, &CompiledMethod::name) == 0)
      add(kResetMethod, reset_);
  }

  [[nodiscard]] const std::vector<PteMethod>& all() const { return all_; }

 private:
  Program reset_;
  std::deque<MemoryPlan> plans_;
  std::vector<PteMethod> all_;
};

HeaderTensor header_tensor(const Port& port, const Tensor& contents) {
  HeaderTensor tensor{port.name, contents};
  if (port.coding && !is_float(port.type.dtype())) tensor.coding = {port.coding->scale, port.coding->zero};
  return tensor;
}

}  // namespace

std::vector<Tensor> run_as_on_board(const Program& program, const Backend& backend,
                                    std::span<const Tensor> inputs) try {
  std::vector<Executor> executors;
  for (const Delegate& delegate : program.delegates) {
    const Executor executor = backend.executor(delegate.payload);
    executors.push_back(executor ? executor : executor_of(delegate.graph));
  }
  return evaluate_calling(program.main, inputs, executors);
} catch (const NotModelled&) {
  return evaluate(program, inputs);
}

Image make_image(const BoardJob& job) {
  const PlannedMethods planned(job.methods, job.host);
  std::int64_t temporary_bytes = 0;
  for (const CompiledMethod& method : job.methods)
    temporary_bytes = std::max(temporary_bytes, temporary_bytes_of(method.compiled.program.main, job.host));
  return fit_to_budget(job, [&](bool is_tight) {
    WrittenPte file = write_pte(planned.all(), job.host.kernels, coding_methods(job.methods));
    Image image{std::move(file.parts), {file.arena_bytes, temporary_bytes}, std::move(file.kernels)};
    Footprint& size = image.footprint;
    for (const Bytes& part : image.parts) size.flash_bytes += static_cast<std::int64_t>(part.size());
    for (const CompiledMethod& method : job.methods) {
      for (const Delegate& delegate : method.compiled.program.delegates)
        size = size.with(job.payloads.of(delegate).costs);
    }
    if (is_tight) size = overlapped(size, planned.all(), job.payloads, job.host);
    if (size.overlap_bytes > 0) {
      image.notes.push_back(fmt::format(
          "to fit in RAM, the arena and the scratch must share one block of {} bytes, at the offsets {} and {}",
          size.beyond_scratch() + size.shared_bytes(), size.arena_offset(), size.scratch_offset()));
    }
    return image;
  });
}

std::string make_header(const std::string& path, const Compiled& compiled, const Image& image,
                        const PayloadMaker& payloads, std::vector<Tensor> sample) {
  const Graph& main = compiled.program.main;
  HeaderContents contents{.name = stem_of(path),
                          .program = image.parts,
                          .arena_bytes = image.footprint.arena_bytes,
                          .scratch_bytes = image.footprint.shared_bytes(),
                          .temporary_bytes = image.footprint.temporary_bytes,
                          .fast_scratch_bytes = image.footprint.fast_scratch_bytes,
                          .setup = payloads.setup(compiled.program),
                          .arena_offset = image.footprint.arena_offset(),
                          .scratch_offset = image.footprint.scratch_offset()};
  sample = as_passed(compiled.ports, main.inputs(), std::move(sample));
  for (const auto& [input, tensor] : ranges::views::zip(main.inputs(), sample)) {
    if (!input.state) contents.inputs.push_back(header_tensor(compiled.ports.inputs[contents.inputs.size()], tensor));
  }
  const std::vector<Tensor> results = run_as_on_board(compiled.program, payloads.backend(), sample);
  for (const auto& [output, tensor] : ranges::views::zip(main.outputs(), results)) {
    if (!output.updates)
      contents.outputs.push_back(header_tensor(compiled.ports.outputs[contents.outputs.size()], tensor));
  }
  return write_header(contents);
}

}  // namespace rewrite
