#include "driver/micro_arena.hpp"

#include <algorithm>

#include "ir/support/checked.hpp"
#include "passes/packing.hpp"

namespace rewrite {
namespace {

using micro::SlotIndex;

std::int64_t whole_units(std::int64_t bytes) {
  return ceil_div(bytes, DriverCall::kAlignment) * DriverCall::kAlignment;
}

void move_routine(micro::Listing& listing, std::size_t index, std::int64_t by) {
  for (micro::Slot& slot : listing[index].slots) {
    if (slot.offset != micro::kNotPlanned) slot.offset += by;
  }
  for (const micro::Step& step : listing[index].steps) {
    for (const std::size_t callee : step.callees) move_routine(listing, callee, by);
  }
}

/// Plans one routine from offset 0. Those that it calls get a block of its arena.
class RoutinePlanner {
 public:
  RoutinePlanner(micro::Listing& listing, std::size_t index, std::span<const DriverCall> delegates)
      : listing_(listing), routine_(listing[index]), delegates_(delegates), uses_(routine_.slots.size()) {}

  std::int64_t run() && {
    find_lives();
    std::vector<micro::Step> given = std::exchange(routine_.steps, {});
    std::vector<std::pair<std::size_t, std::size_t>> nested;  // a routine, and its cluster
    for (std::size_t i = 0; i < given.size(); ++i) {
      for (const std::size_t callee : given[i].callees) nested.emplace_back(callee, clusters_.size());
      if (!given[i].callees.empty()) add_callees(given[i], time_of(i));
      if (given[i].delegate) {
        add_call(std::move(given[i]), time_of(i));
      } else {
        routine_.steps.push_back(std::move(given[i]));
      }
    }
    const auto planned = static_cast<SlotIndex>(uses_.size());
    for (SlotIndex slot = 0; slot < planned; ++slot) {
      if (uses_[slot].owner != slot || !is_in_arena(slot) || places_.contains(slot)) continue;
      clusters_.emplace_back();
      place(slot, 0, uses_[slot].first, uses_[slot].last);
    }
    const Packing packing = pack_clusters(clusters_, DriverCall::kAlignment);
    for (const auto& [slot, where] : places_)
      routine_.slots[slot].offset = packing.offsets[where.cluster] + where.offset;
    for (SlotIndex slot = 0; slot < planned; ++slot)
      routine_.slots[slot].offset = routine_.slots[uses_[slot].owner].offset;
    for (const auto& [callee, cluster] : nested) move_routine(listing_, callee, packing.offsets[cluster]);
    return packing.bytes;
  }

 private:
  struct Use {
    SlotIndex owner = 0;  ///< whose place it shares; the times are the owner's, for all that do
    std::size_t first = 0;
    std::size_t last = 0;
  };
  struct Place {
    std::size_t cluster;
    std::int64_t offset;
  };

  /// Copies into a scratch come one tick before a step, and those out of it one tick after.
  static std::size_t time_of(std::size_t step) { return (3 * step) + 2; }

  [[nodiscard]] bool is_in_arena(SlotIndex slot) const {
    return !routine_.slots[slot].contents && !routine_.slots[slot].is_handle;
  }

  void find_lives() {
    for (std::size_t slot = 0; slot < uses_.size(); ++slot) uses_[slot].owner = static_cast<SlotIndex>(slot);
    for (std::size_t i = 0; i < routine_.steps.size(); ++i) {
      const micro::Step& step = routine_.steps[i];
      const std::size_t now = time_of(i);
      if (step.delegate) calls_.push_back(now);
      for (const SlotIndex slot : step.inputs) {
        if (slot != micro::kLeftOut) uses_[uses_[slot].owner].last = step.delegate ? now - 1 : now;
      }
      for (const SlotIndex slot : step.outputs) uses_[slot] = {slot, now, now};
      if (step.opcode == "RESHAPE" && is_in_arena(step.inputs.front()))
        uses_[step.outputs.front()].owner = uses_[step.inputs.front()].owner;
    }
    for (const SlotIndex slot : routine_.outputs) uses_[uses_[slot].owner].last = time_of(routine_.steps.size());
  }

  /// In the newest cluster.
  void place(SlotIndex slot, std::int64_t offset, std::size_t first, std::size_t last) {
    clusters_.back().push_back({offset, {whole_units(routine_.slots[slot].type.bytes()), first, last}});
    places_[slot] = {clusters_.size() - 1, offset};
  }

  /// They run in turn, so they share a block.
  void add_callees(const micro::Step& step, std::size_t now) {
    std::int64_t bytes = 0;
    for (const std::size_t callee : step.callees)
      bytes = std::max(bytes, RoutinePlanner(listing_, callee, delegates_).run());
    clusters_.push_back({{0, {bytes, now, now}}});
  }

  /// A tensor that lay in one scratch during another call would push that one's scratch aside.
  [[nodiscard]] bool meets_other_call(const Use& use, std::size_t now) const {
    const auto next = std::ranges::upper_bound(calls_, use.first);
    return next != calls_.end() && *next != now && *next <= use.last;
  }

  SlotIndex add_bytes(std::string name, std::int64_t count, std::optional<Bytes> contents = {}) {
    return routine_.add({.type = Type(DType::U8, {count}), .name = std::move(name), .contents = std::move(contents)});
  }

  SlotIndex add_port(SlotIndex like, std::int64_t offset, std::size_t first) {
    const SlotIndex port = routine_.add({.type = routine_.slots[like].type, .grid = routine_.slots[like].grid});
    place(port, offset, first, first + 1);
    return port;
  }

  void add_call(micro::Step step, std::size_t now) {
    const DriverCall& call = delegates_[*step.delegate];
    const std::string name = fmt::format("delegate_{}_", *step.delegate);
    std::vector<SlotIndex> operands{add_bytes(name + "commands", std::ssize(call.commands), call.commands),
                                    add_bytes(name + "constants", std::ssize(call.constants), call.constants),
                                    add_bytes(name + "scratch", call.scratch_bytes)};
    clusters_.emplace_back();
    place(operands.back(), 0, now, now);
    // As in Vela's files, the fast scratch only has a nominal place. The driver moves it to the memory that it was
    // given.
    operands.push_back(call.fast_scratch_bytes > 0 ? add_bytes(name + "fast_scratch", call.fast_scratch_bytes)
                                                   : operands.back());
    if (call.fast_scratch_bytes > 0) place(operands.back(), 0, now, now);

    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      const SlotIndex given = step.inputs[i];
      const SlotIndex owner = uses_[given].owner;
      const auto is_same = [&](SlotIndex other) { return uses_[other].owner == owner; };
      if (is_in_arena(given) && uses_[owner].last < now && !places_.contains(owner) &&
          !meets_other_call(uses_[owner], now) && std::ranges::count_if(step.inputs, is_same) == 1) {
        place(owner, call.input_offsets.at(i), uses_[owner].first, now);
        operands.push_back(given);
      } else {
        operands.push_back(add_port(given, call.input_offsets.at(i), now - 1));
        routine_.steps.push_back(reshaping(routine_, given, operands.back()));
      }
    }
    step.inputs = std::move(operands);
    std::vector<micro::Step> copies;
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      const SlotIndex wanted = step.outputs[i];
      if (!meets_other_call(uses_[wanted], now)) {
        place(wanted, call.output_offsets.at(i), now, uses_[wanted].last);
        continue;
      }
      uses_[wanted].first = now + 1;
      step.outputs[i] = add_port(wanted, call.output_offsets.at(i), now);
      copies.push_back(reshaping(routine_, step.outputs[i], wanted));
    }
    routine_.steps.push_back(std::move(step));
    std::ranges::move(copies, std::back_inserter(routine_.steps));
  }

  micro::Listing& listing_;
  micro::Routine& routine_;
  std::span<const DriverCall> delegates_;
  std::vector<Use> uses_;           ///< of the slots that it had to begin with
  std::vector<std::size_t> calls_;  ///< the times of the delegates
  std::vector<Cluster> clusters_;
  std::map<SlotIndex, Place> places_;
};

}  // namespace

std::int64_t plan_micro_arena(micro::Listing& listing, std::span<const DriverCall> delegates) {
  const std::int64_t bytes = RoutinePlanner(listing, 0, delegates).run();
  if (bytes > INT32_MAX)
    throw error("the program needs {} bytes of RAM, which is past the limit of 2 GiB for a .tflite", bytes);
  return bytes;
}

}  // namespace rewrite
