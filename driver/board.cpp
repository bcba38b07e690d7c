#include "driver/board.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>

#include <range/v3/view/zip.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/regions.hpp"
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
      all_.push_back({std::string(name), program, plans_.emplace_back(plan_memory(program.main, state, host.kernels))});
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

Image fit_to_budget(std::span<CompiledMethod> methods, PayloadMaker& payloads, const Budget& budget,
                    const std::function<Image()>& write, Scratch scratch) {
  Image image = write();
  if (!budget.sram && !budget.flash) return image;

  std::vector<std::reference_wrapper<Delegate>> delegates;
  for (CompiledMethod& method : methods) {
    Program& program = method.compiled.program;
    delegates.insert(delegates.end(), program.delegates.begin(), program.delegates.end());
  }
  Footprint of_host{image.footprint.arena_bytes, image.footprint.temporary_bytes};
  const std::int64_t ram = budget.sram.value_or(INT64_MAX);
  if (scratch == Scratch::InArena && image.footprint.ram_bytes() > ram) {
    const std::vector<Payloads> leanest_ways = fit_in_ram(methods, payloads, {}, INT64_MAX);
    std::vector<const BuiltPayload*> first;
    for (auto&& [ways, delegate] : ranges::views::zip(leanest_ways, delegates)) {
      first.push_back(ways.front());
      PayloadMaker::install(
          *least(ways, [](const BuiltPayload* built) { return Footprint().with(built->costs).ram_bytes(); }), delegate);
    }
    const Footprint leanest = write().footprint;
    for (auto&& [built, delegate] : ranges::views::zip(first, delegates)) PayloadMaker::install(*built, delegate);
    // Then a budget is refused exactly if the leanest payloads don't fit it.
    of_host.arena_bytes =
        leanest.ram_bytes() > ram ? leanest.arena_bytes : std::min(of_host.arena_bytes, leanest.arena_bytes);
  }
  const std::vector<Payloads> choices = fit_in_ram(methods, payloads, of_host, ram);
  const auto install = [&](const auto& measure) {
    for (auto&& [ways, delegate] : ranges::views::zip(choices, delegates))
      PayloadMaker::install(*least(ways, measure), delegate);
    image = write();
  };
  const auto choose = [&](const auto& measure) {
    install(measure);
    // Each fits by itself, but one delegate may need the most scratch and another the most fast scratch.
    if (image.footprint.ram_bytes() > ram)
      install([&](const BuiltPayload* built) { return of_host.with(built->costs).ram_bytes(); });
    return image.footprint.flash_bytes <= budget.flash.value_or(INT64_MAX);
  };
  if (choose([](const BuiltPayload* built) { return built->costs ? built->costs->cycles : 0; })) return image;
  (void)choose([](const BuiltPayload* built) { return built->payload.size(); });
  return image;
}

Image make_image(std::span<CompiledMethod> methods, PayloadMaker& payloads, const Target& host, const Budget& budget) {
  const PlannedMethods planned(methods, host);
  std::int64_t temporary_bytes = 0;
  for (const CompiledMethod& method : methods)
    temporary_bytes = std::max(temporary_bytes, temporary_bytes_of(method.compiled.program.main, host));
  return fit_to_budget(methods, payloads, budget, [&] {
    WrittenPte file = write_pte(planned.all(), host.kernels, coding_methods(methods));
    Image image{std::move(file.parts), {file.arena_bytes, temporary_bytes}, std::move(file.kernels)};
    for (const Bytes& part : image.parts) image.footprint.flash_bytes += static_cast<std::int64_t>(part.size());
    for (const CompiledMethod& method : methods) {
      for (const Delegate& delegate : method.compiled.program.delegates)
        image.footprint = image.footprint.with(payloads.of(delegate).costs);
    }
    return image;
  });
}

std::string make_header(const std::string& path, const Compiled& compiled, const Image& image,
                        const PayloadMaker& payloads, std::vector<Tensor> sample) {
  const Graph& main = compiled.program.main;
  HeaderContents contents{.name = std::filesystem::path(path).stem(),
                          .program = image.parts,
                          .arena_bytes = image.footprint.arena_bytes,
                          .scratch_bytes = image.footprint.shared_bytes(),
                          .temporary_bytes = image.footprint.temporary_bytes,
                          .fast_scratch_bytes = image.footprint.fast_scratch_bytes,
                          .setup = payloads.setup(compiled.program)};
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
