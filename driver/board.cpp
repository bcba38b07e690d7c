#include "driver/board.hpp"

#include <algorithm>
#include <filesystem>

#include "ir/eval/evaluate.hpp"
#include "passes/memory_plan.hpp"
#include "serialize/header/header.hpp"
#include "serialize/pte/pte.hpp"

namespace rewrite {
namespace {

/// As ExecuTorch names them, for the ports whose caller does the converting.
std::vector<ConstantMethod> coding_methods(const Ports& ports) {
  std::vector<ConstantMethod> methods;
  for (const auto& [side, list] : {std::pair{"input", &ports.inputs}, std::pair{"output", &ports.outputs}}) {
    for (std::size_t i = 0; i < list->size(); ++i) {
      const Port& port = (*list)[i];
      if (!port.coding || is_float(port.type.dtype())) continue;
      methods.push_back({fmt::format("{}{}_scale", side, i), port.coding->scale});
      methods.push_back({fmt::format("{}{}_zp", side, i), port.coding->zero});
    }
  }
  return methods;
}

HeaderTensor header_tensor(const Port& port, const Tensor& contents) {
  HeaderTensor tensor{port.name, contents};
  if (port.coding && !is_float(port.type.dtype())) tensor.coding = {port.coding->scale, port.coding->zero};
  return tensor;
}

}  // namespace

Image make_image(Compiled& compiled, PayloadMaker& payloads, std::span<const HostKernel> kernels,
                 const Budget& budget) {
  std::vector<Delegate>& delegates = compiled.program.delegates;
  const MemoryPlan plan = plan_memory(compiled.program.main);
  const auto write = [&] {
    WrittenPte file = write_pte(compiled.program, plan, kernels, coding_methods(compiled.ports));
    Image image{std::move(file.parts), {.arena_bytes = file.arena_bytes}};
    for (const Bytes& part : image.parts) image.footprint.flash_bytes += static_cast<std::int64_t>(part.size());
    for (const Delegate& delegate : delegates)
      image.footprint.scratch_bytes = std::max(image.footprint.scratch_bytes, scratch_of(&payloads.of(delegate)));
    return image;
  };
  Image image = write();
  if (!budget.sram && !budget.flash) return image;

  const std::vector<Choices> choices =
      fit_in_ram(compiled, payloads, image.footprint.arena_bytes, budget.sram.value_or(INT64_MAX));
  const auto choose = [&](const auto& measure) {
    for (std::size_t i = 0; i < delegates.size(); ++i) PayloadMaker::install(*least(choices[i], measure), delegates[i]);
    image = write();
    return image.footprint.flash_bytes <= budget.flash.value_or(INT64_MAX);
  };
  if (choose([](const BuiltPayload* built) { return built->costs ? built->costs->cycles : 0; })) return image;
  if (choose([](const BuiltPayload* built) { return built->payload.size(); })) return image;
  throw error("the program takes {} bytes, but --flash allows {}", image.footprint.flash_bytes, *budget.flash)
      .with_help(fmt::format("the smallest size that works is --flash {}; --report shows the weights of each module",
                             as_option(image.footprint.flash_bytes)));
}

std::string make_header(const std::string& path, const Compiled& compiled, const Image& image,
                        std::vector<Tensor> sample) {
  const Graph& main = compiled.program.main;
  HeaderContents contents{.name = std::filesystem::path(path).stem(),
                          .program = image.parts,
                          .arena_bytes = image.footprint.arena_bytes,
                          .scratch_bytes = image.footprint.scratch_bytes};
  for (std::size_t i = 0; i < sample.size(); ++i) {
    if (main.inputs()[i].state) continue;
    const Port& port = compiled.ports.inputs[contents.inputs.size()];
    sample[i] = as_passed(port, sample[i]);
    contents.inputs.push_back(header_tensor(port, sample[i]));
  }
  const std::vector<Tensor> results = evaluate(compiled.program, sample);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!main.outputs()[i].updates)
      contents.outputs.push_back(header_tensor(compiled.ports.outputs[contents.outputs.size()], results[i]));
  }
  return write_header(contents);
}

}  // namespace rewrite
