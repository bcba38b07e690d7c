#include "driver/overlap.hpp"

#include <algorithm>

#include "ir/regions.hpp"
#include "ir/support/checked.hpp"
#include "passes/memory_plan.hpp"

namespace rewrite {
namespace {

/// The scratch may not start between these offsets of the arena. It may at either.
using Barred = std::pair<std::int64_t, std::int64_t>;

class OverlapFinder {
 public:
  OverlapFinder(const Footprint& size, const PayloadMaker& payloads, const Target& host)
      : size_(size), payloads_(payloads), host_(host) {}

  void add(const PteMethod& method) {
    Graph graph = method.program.main;
    const MemoryPlan& plan = method.plan;
    // A tensor is safe if the scratch is used as often before its birth as before its death.
    std::size_t uses = 0;
    std::map<ValueId, std::pair<std::size_t, std::size_t>> lives;
    for (const NodeId node : plan.order) {
      const OpDef& op = graph.op(node);
      const bool is_call = op.name == "delegate";
      if (op.name == "const" || (op.name == "view" && !lives.contains(graph.operands(node).front()))) continue;
      const std::size_t before = uses;
      if (is_call || host_.temporary_bytes(graph, node) > 0) ++uses;
      for (const ValueId operand : graph.operands(node)) {
        if (const auto life = lives.find(operand); life != lives.end()) life->second.second = is_call ? before : uses;
      }
      for (const ValueId result : graph.results(node)) lives[result] = {is_call ? uses : before, uses};
      if (is_call) add_call(method, node, lives);
    }
    for (const Input& input : graph.inputs()) {
      // Loading a method uses the scratch too.
      if (input.state) lives[input.value].second = SIZE_MAX;
    }
    for (const Output& output : graph.outputs()) {
      if (output.updates) lives[graph.inputs()[*output.updates].value].second = SIZE_MAX;
    }
    for (const auto& [value, life] : lives) {
      if (life.first != life.second) keep_apart(plan.offsets.get(value), graph.type(value), 0, size_.shared_bytes());
    }
  }

  [[nodiscard]] Footprint best() {
    std::vector<std::int64_t> starts{0, size_.arena_bytes - size_.shared_bytes()};
    for (const auto& [low, high] : barred_) starts.insert(starts.end(), {low, high});
    for (std::size_t i = starts.size(); i-- > 0;) {
      starts[i] &= -kArenaAlignment;
      starts.push_back(starts[i] + kArenaAlignment);
    }
    std::ranges::sort(starts);
    std::ranges::sort(barred_);
    Footprint best = size_;
    std::int64_t barred_until = INT64_MIN;
    auto next = barred_.begin();
    for (const std::int64_t start : starts) {
      for (; next != barred_.end() && next->first < start; ++next) barred_until = std::max(barred_until, next->second);
      const std::int64_t overlap =
          std::min(start + size_.shared_bytes(), size_.arena_bytes) - std::max<std::int64_t>(start, 0);
      if (start < barred_until || overlap <= best.overlap_bytes) continue;
      best.overlap_bytes = overlap;
      best.scratch_start = start;
    }
    return best;
  }

 private:
  /// A tensor of the arena from some bytes of the scratch.
  void keep_apart(std::int64_t offset, Type type, std::int64_t in_scratch, std::int64_t bytes) {
    barred_.emplace_back(offset - in_scratch - bytes, offset + type.bytes() - in_scratch);
  }

  /// The inputs are copied in one by one, and after the run the outputs are copied out.
  void add_call(const PteMethod& method, NodeId node, const auto& in_arena) {
    const Graph& graph = method.program.main;
    const Delegate& delegate = method.program.delegates.at(graph.argument(node, "index").integer());
    const DriverCall call = payloads_.backend().driver_call(payloads_.of(delegate));
    const auto add_copies = [&](std::span<const ValueId> values, const std::vector<std::int64_t>& ports) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (!in_arena.contains(values[i])) continue;
        const std::int64_t offset = method.plan.offsets.get(values[i]);
        const Type type = graph.type(values[i]);
        for (std::size_t other = 0; other < values.size(); ++other) {
          if (other != i) keep_apart(offset, type, ports.at(other), graph.type(values[other]).bytes());
        }
        const std::int64_t onto_itself = offset - ports.at(i);
        barred_.emplace_back(onto_itself - type.bytes(), onto_itself);
        barred_.emplace_back(onto_itself, onto_itself + type.bytes());
      }
    };
    add_copies(graph.operands(node), call.input_offsets);
    add_copies(graph.results(node), call.output_offsets);
  }

  const Footprint& size_;
  const PayloadMaker& payloads_;
  const Target& host_;
  std::vector<Barred> barred_;
};

}  // namespace

Footprint overlapped(Footprint apart, std::span<const PteMethod> methods, const PayloadMaker& payloads,
                     const Target& host) {
  if (!payloads.backend().about.has_driver || apart.scratch_bytes == 0) return apart;
  OverlapFinder finder(apart, payloads, host);
  for (const PteMethod& method : methods) {
    if (!nodes_with_regions(method.program.main).empty()) return apart;
    finder.add(method);
  }
  return finder.best();
}

}  // namespace rewrite
