#include "driver/budget.hpp"

#include "driver/footprint.hpp"
#include "ir/order.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kKibibyte = 1024;

/// The ways to compile one delegate within `room`, and the leanest way that doesn't depend on it.
std::pair<Choices, const BuiltPayload*> choices_for(const Delegate& delegate, PayloadMaker& payloads,
                                                    std::int64_t room) {
  Choices choices = payloads.forms_of(delegate);
  if (!choices.front()->costs) return {choices, choices.front()};
  const auto add = [&](const BuiltPayload* form, const Aim& aim) {
    if (const BuiltPayload& built = payloads.vary(delegate, *form, aim); !built.rejection) choices.push_back(&built);
  };
  for (const BuiltPayload* form : payloads.forms_of(delegate)) add(form, {Aim::Goal::Size});
  const BuiltPayload* leanest = least(choices, scratch_of);
  // A tool may overshoot the size that it is given, and doesn't say so. Then it is asked again for that much less.
  constexpr int kMostTries = 3;
  std::int64_t cache = room;
  for (int tries = 0; tries < kMostTries && scratch_of(choices.front()) > room && cache > scratch_of(leanest);
       ++tries) {
    add(leanest, {Aim::Goal::Speed, cache});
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

}  // namespace

std::string as_option(std::int64_t bytes) { return fmt::format("{}K", ceil_div(bytes, kKibibyte)); }

std::int64_t scratch_of(const BuiltPayload* built) { return built->costs ? built->costs->scratch_bytes : 0; }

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

}  // namespace rewrite
