#include "cli/board.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>

#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/support/checked.hpp"
#include "passes/memory_plan.hpp"
#include "serialize/header/header.hpp"
#include "serialize/pte/pte.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kKibibyte = 1024;

using Choices = std::vector<const BuiltPayload*>;

std::optional<std::int64_t> size_option(const CommandLine& line, std::string_view option) {
  const std::optional<std::string> text = line.find(option);
  if (!text) return std::nullopt;
  double number = 0;
  const auto [end, problem] =
      std::from_chars(text->data(), text->data() + text->size(), number, std::chars_format::fixed);
  std::string unit(end, text->c_str() + text->size());
  std::transform(unit.begin(), unit.end(), unit.begin(), [](unsigned char c) { return std::toupper(c); });
  double factor = 1;
  for (const std::string_view prefix : {"", "K", "M", "G"}) {
    const bool matches =
        unit == prefix || unit == fmt::format("{}B", prefix) || (factor > 1 && unit == fmt::format("{}IB", prefix));
    if (problem == std::errc() && matches && number >= 0 && number * factor < 0x1p60)
      return static_cast<std::int64_t>(number * factor);
    factor *= kKibibyte;
  }
  throw UsageError(fmt::format("--{} takes a size such as 640K or 2M, not `{}`", option, *text));
}

/// Rounded up, in a form that the options take.
std::string as_option(std::int64_t bytes) { return fmt::format("{}K", ceil_div(bytes, kKibibyte)); }

std::int64_t scratch_of(const BuiltPayload* built) { return built->figures ? built->figures->scratch_bytes : 0; }

template <typename Measure>
const BuiltPayload* least(const Choices& choices, const Measure& measure) {
  return *std::min_element(choices.begin(), choices.end(),
                           [&](const BuiltPayload* a, const BuiltPayload* b) { return measure(a) < measure(b); });
}

/// The ways to compile one delegate within `room`, and the leanest way that doesn't depend on it.
std::pair<Choices, const BuiltPayload*> choices_for(const Delegate& delegate, PayloadMaker& payloads,
                                                    std::int64_t room) {
  Choices choices = payloads.forms_of(delegate);
  if (!choices.front()->figures) return {choices, choices.front()};
  const auto add = [&](const BuiltPayload* form, VelaOptions::Goal goal, std::optional<std::int64_t> cache) {
    if (const BuiltPayload& built = payloads.vary(delegate, *form, goal, cache); !built.refusal)
      choices.push_back(&built);
  };
  for (const BuiltPayload* form : payloads.forms_of(delegate)) add(form, VelaOptions::Goal::Size, std::nullopt);
  const BuiltPayload* leanest = least(choices, scratch_of);
  // Vela may overshoot the size that it is given, and doesn't say so. Then it is asked again for that much less.
  constexpr int kMostTries = 3;
  std::int64_t cache = room;
  for (int tries = 0; tries < kMostTries && scratch_of(choices.front()) > room && cache > scratch_of(leanest);
       ++tries) {
    add(leanest, VelaOptions::Goal::Performance, cache);
    if (scratch_of(choices.back()) <= room) break;
    cache -= scratch_of(choices.back()) - room;
  }
  std::erase_if(choices, [&](const BuiltPayload* each) { return scratch_of(each) > room; });
  return {choices, leanest};
}

/// The node at which the most bytes are live. A widened value is left out, since an accelerator doesn't store it.
NodeId busiest_node(const Graph& graph) {
  const std::vector<NodeId> order = topological_order(graph);
  const auto stored_bytes = [&](ValueId value) {
    const bool is_accumulator =
        graph.op(graph.producer(value)).vocabulary == Vocabulary::Tosa && bit_width(graph.type(value).dtype()) > 16;
    return graph.constant(value) != nullptr || is_accumulator ? 0 : graph.type(value).bytes();
  };
  IdMap<ValueId, std::uint32_t> reads_left;
  for (const NodeId node : order) {
    for (const ValueId operand : graph.operands(node)) ++reads_left[operand];
  }
  std::int64_t live = 0;
  std::pair<std::int64_t, NodeId> peak{-1, order.front()};
  for (const NodeId node : order) {
    for (const ValueId value : graph.results(node)) live += stored_bytes(value);
    if (graph.origin(node) != nullptr && !graph.op(node).has(Trait::Idle) && live > peak.first) peak = {live, node};
    for (const ValueId operand : graph.operands(node)) live -= --reads_left[operand] == 0 ? stored_bytes(operand) : 0;
  }
  return peak.second;
}

Error too_little_ram(const Compiled& compiled, const Footprint& needed, const Delegate* hungriest,
                     std::int64_t budget) {
  const Graph& graph = hungriest != nullptr && needed.scratch_bytes > 0 ? hungriest->graph : compiled.program.main;
  const auto is_converted = [](const Port& port) { return port.coding && is_float(port.type.dtype()); };
  const bool converts = std::any_of(compiled.ports.inputs.begin(), compiled.ports.inputs.end(), is_converted);
  return error("the program needs {} bytes of RAM, but --sram allows {}", needed.ram_bytes(), budget)
      .with_note(fmt::format("that is {} of scratch for the accelerator and {} of arena for the host",
                             needed.scratch_bytes, needed.arena_bytes))
      .with_note("the most is live at " + describe(graph, busiest_node(graph)))
      .with_help(fmt::format("the smallest size that works is --sram {}{}", as_option(needed.ram_bytes()),
                             converts ? "; --io int8 would shrink the arena" : ""));
}

/// For each delegate, the choices that fit in RAM.
std::vector<Choices> fit_in_ram(const Compiled& compiled, PayloadMaker& payloads, std::int64_t arena_bytes,
                                std::int64_t budget) {
  std::vector<Choices> all;
  Footprint needed{.arena_bytes = arena_bytes};
  const Delegate* hungriest = nullptr;
  for (const Delegate& delegate : compiled.program.delegates) {
    auto [choices, leanest] = choices_for(delegate, payloads, budget - arena_bytes);
    all.push_back(std::move(choices));
    if (scratch_of(leanest) < needed.scratch_bytes) continue;
    needed.scratch_bytes = scratch_of(leanest);
    hungriest = &delegate;
  }
  if (arena_bytes > budget || std::any_of(all.begin(), all.end(), [](const Choices& each) { return each.empty(); })) {
    throw too_little_ram(compiled, needed, hungriest, budget);
  }
  return all;
}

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

std::vector<Option> board_options() {
  return {{"require-full-delegation", nullptr, "fail if any of the model's work stays on the host"},
          {"sram", "SIZE", "the RAM for the whole program, as 640K"},
          {"flash", "SIZE", "the room for the .pte, as 2M"},
          {"header", "FILE.h", "also write the program as a C header, with its sizes and a test vector"}};
}

Budget Budget::of(const CommandLine& line) { return {size_option(line, "sram"), size_option(line, "flash")}; }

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
  if (!budget.ram_bytes && !budget.flash_bytes) return image;

  const std::vector<Choices> choices =
      fit_in_ram(compiled, payloads, image.footprint.arena_bytes, budget.ram_bytes.value_or(INT64_MAX));
  const auto choose = [&](const auto& measure) {
    for (std::size_t i = 0; i < delegates.size(); ++i) PayloadMaker::install(*least(choices[i], measure), delegates[i]);
    image = write();
    return image.footprint.flash_bytes <= budget.flash_bytes.value_or(INT64_MAX);
  };
  if (choose([](const BuiltPayload* built) { return built->figures ? built->figures->cycles : 0; })) return image;
  if (choose([](const BuiltPayload* built) { return built->payload.size(); })) return image;
  throw error("the program takes {} bytes, but --flash allows {}", image.footprint.flash_bytes, *budget.flash_bytes)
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
