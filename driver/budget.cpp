#include "driver/budget.hpp"

#include "driver/footprint.hpp"
#include "ir/order.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kKibibyte = 1024;

/// The ways to compile one delegate within the budget, and the leanest way that doesn't depend on it.
std::pair<Payloads, const BuiltPayload*> choices_for(const Delegate& delegate, PayloadMaker& payloads,
                                                     const Footprint& host, std::int64_t budget) {
  Payloads choices = payloads.forms_of(delegate);
  if (!choices.front()->costs) return {choices, choices.front()};
  const auto ram_with = [&](const BuiltPayload* built) { return host.with(built->costs).ram_bytes(); };
  const auto add = [&](const BuiltPayload* form, const Aim& aim) {
    if (const BuiltPayload& built = payloads.vary(delegate, *form, aim); !built.rejection) choices.push_back(&built);
  };
  for (const BuiltPayload* form : payloads.forms_of(delegate)) add(form, {Aim::Goal::Size});
  const BuiltPayload* leanest = least(choices, ram_with);
  // A tool may overshoot the size that it is given, and doesn't say so. Then it is asked again for that much less.
  constexpr int kMostTries = 3;
  std::int64_t room = budget - host.arena_bytes;
  for (int tries = 0;
       tries < kMostTries && ram_with(choices.front()) > budget && host.arena_bytes + room > ram_with(leanest);
       ++tries) {
    add(leanest, {Aim::Goal::Speed, room});
    if (ram_with(choices.back()) <= budget) break;
    room -= ram_with(choices.back()) - budget;
  }
  std::erase_if(choices, [&](const BuiltPayload* each) { return ram_with(each) > budget; });
  return {choices, leanest};
}

struct LivePeak {
  std::int64_t bytes = -1;
  NodeId node;
};

/// Where the most bytes are live. A widened value is left out, since an accelerator doesn't store it.
LivePeak peak_of(const Graph& graph) {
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
  LivePeak peak{-1, order.empty() ? NodeId() : order.front()};
  for (const NodeId node : order) {
    for (const ValueId value : graph.results(node)) live += stored_bytes(value);
    if (!graph.op(node).has(Trait::Structural) && live > peak.bytes) peak = {live, node};
    for (const ValueId operand : graph.operands(node)) live -= --reads_left[operand] == 0 ? stored_bytes(operand) : 0;
  }
  return peak;
}

/// The backend knows best, since it fuses layers and runs some in strips. With fast scratch, its figures are of that.
NodeId hungriest_layer(const Graph& graph, const BuiltPayload& built, const Backend& backend) {
  const std::vector<Costs::Layer>& layers = built.costs->layers;
  const auto most = std::ranges::max_element(layers, {}, &Costs::Layer::sram_bytes);
  if (most == layers.end() || most->sram_bytes == 0 || built.costs->fast_scratch_bytes > 0) return peak_of(graph).node;
  const std::vector<NodeId> nodes = backend.nodes_in_file(graph);
  return most->op < nodes.size() && graph.origin(nodes[most->op]) != nullptr ? nodes[most->op] : peak_of(graph).node;
}

/// The delegate that needs the most memory, in the way to compile it that needs the least.
struct Hungriest {
  const CompiledMethod* method;
  const Delegate* delegate = nullptr;
  const BuiltPayload* built = nullptr;
};

/// The largest part of the memory comes first.
std::vector<std::string> blame_for_peak(std::span<const CompiledMethod> methods, const Hungriest& hungriest,
                                        const Footprint& needed, const Backend& backend) {
  const Graph* main = nullptr;
  LivePeak peak;
  for (const CompiledMethod& method : methods) {
    const LivePeak own = peak_of(method.compiled.program.main);
    if (main != nullptr && own.bytes <= peak.bytes) continue;
    main = &method.compiled.program.main;
    peak = own;
  }
  if (!peak.node) return {};
  const OpDef& op = main->op(peak.node);
  const bool is_edge =
      op.has(Trait::Quantizes) || op.has(Trait::Dequantizes) || op.has(Trait::Structural) || op.name == "delegate";
  std::vector<std::string> notes{is_edge ? "in the arena, the most is live where tensors enter or leave a delegate"
                                         : "in the arena, the most is live at " + describe(*main, peak.node)};
  if (hungriest.delegate == nullptr) return notes;
  const Graph& graph = hungriest.built->form ? hungriest.built->form->graph : hungriest.delegate->graph;
  const bool is_larger = needed.scratch_bytes + needed.fast_scratch_bytes >= needed.arena_bytes;
  notes.insert(
      is_larger ? notes.begin() : notes.end(),
      "in the scratch, the most is live at " + describe(graph, hungriest_layer(graph, *hungriest.built, backend)));
  return notes;
}

Error too_little_ram(const Compiled& compiled, const Footprint& needed, const std::vector<std::string>& blame,
                     std::int64_t budget) {
  const auto is_converted = [](const Port& port) { return port.coding && is_float(port.type.dtype()); };
  const bool converts = std::any_of(compiled.ports.inputs.begin(), compiled.ports.inputs.end(), is_converted);
  std::string parts = needed.temporary_bytes > needed.scratch_bytes
                          ? fmt::format("{} of temporary memory for a kernel", needed.temporary_bytes)
                          : fmt::format("{} of scratch for the accelerator", needed.scratch_bytes);
  if (needed.fast_scratch_bytes > 0) parts += fmt::format(", {} of fast scratch", needed.fast_scratch_bytes);
  Error failure = error("the program needs {} bytes of RAM, but --sram allows {}", needed.ram_bytes(), budget)
                      .with_note(fmt::format("that is {} and {} of arena for the host", parts, needed.arena_bytes));
  for (const std::string& note : blame) failure = failure.with_note(note);
  return failure.with_help(fmt::format("the smallest size that works is --sram {}{}", as_option(needed.ram_bytes()),
                                       converts ? "; --io int8 would shrink the arena" : ""));
}

}  // namespace

std::string as_option(std::int64_t bytes) { return fmt::format("{}K", ceil_div(bytes, kKibibyte)); }

std::vector<Payloads> fit_in_ram(std::span<const CompiledMethod> methods, PayloadMaker& payloads, const Footprint& host,
                                 std::int64_t budget) {
  std::vector<Payloads> all;
  Footprint needed = host;
  Hungriest hungriest{methods.data()};
  std::int64_t most = 0;
  for (const CompiledMethod& method : methods) {
    for (const Delegate& delegate : method.compiled.program.delegates) {
      auto [choices, leanest] = choices_for(delegate, payloads, host, budget);
      all.push_back(std::move(choices));
      needed = needed.with(leanest->costs);
      if (const std::int64_t own = Footprint().with(leanest->costs).ram_bytes(); own > 0 && own >= most) {
        most = own;
        hungriest = {&method, &delegate, leanest};
      }
    }
  }
  if (needed.ram_bytes() <= budget) return all;
  throw too_little_ram(hungriest.method->compiled, needed,
                       blame_for_peak(methods, hungriest, needed, payloads.backend()), budget)
      .in(hungriest.method->path);
}

}  // namespace rewrite
