#include "passes/memory_plan.hpp"

#include <algorithm>
#include <set>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "ir/support/checked.hpp"
#include "passes/branch_order.hpp"
#include "passes/packing.hpp"

namespace rewrite {
namespace {

using BlockId = Id<Block>;
using OpSet = std::set<const OpDef*>;

std::int64_t room_for(Type type) { return ceil_div(type.bytes(), kArenaAlignment) * kArenaAlignment; }

std::vector<NodeId> delegate_calls(const Graph& graph, const std::vector<NodeId>& nodes) {
  const OpDef& delegate_op = builtin_op("delegate");
  std::vector<NodeId> calls;
  std::ranges::copy_if(nodes, std::back_inserter(calls), [&](NodeId node) { return &graph.op(node) == &delegate_op; });
  return calls;
}

/// The value whose memory a view shares; for any other, itself.
ValueId viewed_value(const Graph& graph, ValueId value) {
  static const OpDef& view = builtin_op("view");
  while (&graph.op(graph.producer(value)) == &view) value = graph.operands(graph.producer(value)).front();
  return value;
}

/// Depth first, which computes a value just before its first use and so keeps lifetimes short. An update that could
/// be made in place comes last, when nothing needs the old contents any more.
std::vector<NodeId> execution_order(const Graph& graph, const OpSet& in_place, bool reorders) {
  const auto index_of = [&](NodeId call) { return graph.argument(call, "index").integer(); };
  std::vector<NodeId> calls = delegate_calls(graph, topological_order(graph));
  std::ranges::sort(calls, {}, index_of);

  std::vector<ValueId> roots;
  roots.reserve(graph.inputs().size() + calls.size() + graph.outputs().size());
  for (const Input& input : graph.inputs()) roots.push_back(input.value);
  for (const NodeId call : calls) roots.push_back(graph.result(call));
  std::vector<ValueId> last;
  for (const Output& output : graph.outputs()) {
    const NodeId writer = graph.producer(viewed_value(graph, graph.value_of(output)));
    const bool waits = output.updates && in_place.contains(&graph.op(writer));
    (waits ? last : roots).push_back(graph.value_of(output));
    if (waits) std::ranges::copy(graph.operands(writer), std::back_inserter(roots));
  }
  roots.insert(roots.end(), last.begin(), last.end());
  std::vector<NodeId> order =
      reorders ? hungriest_first(graph, roots) : cone_of(graph, roots, [](ValueId) { return false; });
  for (const Output& output : graph.outputs()) order.push_back(output.node);

  std::int64_t next = calls.empty() ? 0 : index_of(calls.front());
  for (const NodeId call : delegate_calls(graph, order)) {
    if (index_of(call) != next) {
      throw error("delegates must run once each and in order, but {} would run in the place of {}", index_of(call),
                  next);
    }
    ++next;
  }
  return order;
}

void move_plans(std::vector<MemoryPlan>& plans, const std::vector<const Graph*>& graphs, std::int64_t by);

void move_plan(MemoryPlan& plan, const Graph& graph, std::int64_t by) {
  for (const NodeId node : plan.order) {
    for (const ValueId value : graph.results(node)) plan.offsets[value] += by;
  }
  for (auto& [output, offset] : plan.set_aside) offset += by;
  for (auto& [node, plans] : plan.regions) move_plans(plans, regions_of(graph, node), by);
}

void move_plans(std::vector<MemoryPlan>& plans, const std::vector<const Graph*>& graphs, std::int64_t by) {
  for (std::size_t i = 0; i < plans.size(); ++i) move_plan(plans[i], *graphs[i], by);
}

class Planner {
 public:
  enum class Role : std::uint8_t { Main, Region, LoopBody };

  Planner(const Graph& graph, Role role, const StateLayout& state, const OpSet& in_place, bool reorders)
      : graph_(graph),
        role_(role),
        state_(state),
        in_place_(in_place),
        reorders_(reorders),
        plan_{execution_order(graph, in_place, reorders)} {}

  MemoryPlan run() {
    find_last_reads();
    for (const auto& [step, node] : ranges::views::enumerate(plan_.order)) add_blocks(node, step);
    keep_outputs();
    const Packing packing = pack(blocks_);
    const std::int64_t start = role_ == Role::Main ? state_.bytes : 0;
    const auto offset_of = [&](BlockId block) { return start + packing.offsets[block.index]; };
    plan_.arena_bytes = start + packing.bytes;
    for (const NodeId node : plan_.order) {
      for (const ValueId value : graph_.results(node)) {
        const Home home = homes_.get(owners_.get(value));
        plan_.offsets[value] = home.block ? offset_of(home.block) : home.state_offset.value_or(0);
      }
    }
    for (const auto& [node, block] : extra_blocks_) {
      if (graph_.op(node).has(Trait::HasRegions)) {
        move_plans(plan_.regions[node], regions_of(graph_, node), offset_of(block));
      } else {
        plan_.set_aside[node] = offset_of(block);
      }
    }
    for (const auto& [loop, value, position] : on_carried_)
      plan_.regions[loop].back().offsets[value] = plan_.offsets.get(graph_.result(loop, position));
    return std::move(plan_);
  }

 private:
  /// Where a tensor and its views lie. Constants and most inputs of a region have no home.
  struct Home {
    BlockId block;
    std::optional<std::int64_t> state_offset;
    std::optional<std::size_t> carried;  ///< its position among the inputs of a loop's body
  };
  /// A value of a loop's body that lies where the loop keeps what it carries.
  struct OnCarried {
    NodeId loop;
    ValueId value;
    std::size_t position;
  };

  void find_last_reads() {
    const OpDef& view = builtin_op("view");
    for (const auto& [step, node] : ranges::views::enumerate(plan_.order)) {
      for (const ValueId value : graph_.results(node)) owners_[value] = value;
      if (&graph_.op(node) == &view) owners_[graph_.result(node)] = owners_.get(graph_.operands(node).front());
      for (const ValueId operand : graph_.operands(node)) last_reads_[owners_.get(operand)] = step;
    }
    for (const auto& [i, output] : ranges::views::enumerate(graph_.outputs())) {
      if (const std::optional<std::size_t> input = role_ == Role::LoopBody ? i : output.updates)
        updates_[graph_.inputs().at(*input).value] = owners_.get(graph_.value_of(output));
    }
  }

  BlockId add_block(std::int64_t bytes, std::size_t step) {
    blocks_.push_back({bytes, step, step});
    return {static_cast<std::uint32_t>(blocks_.size() - 1)};
  }

  void keep_until(ValueId value, std::size_t step) {
    if (const BlockId block = homes_.get(owners_.get(value)).block) blocks_[block.index].last = step;
  }

  /// State, and what a loop carries, may be overwritten only with what it is to hold.
  [[nodiscard]] bool may_overwrite_operand(NodeId node, std::size_t step) const {
    if (!in_place_.contains(&graph_.op(node))) return false;
    // Such a kernel does only the plain case.
    for (const auto& [param, argument] : ranges::views::zip(graph_.op(node).params, graph_.stored_arguments(node))) {
      if (param.default_value && argument != *param.default_value) return false;
    }
    const std::span<const ValueId> operands = graph_.operands(node);
    const ValueId first = owners_.get(operands.front());
    if (last_reads_.get(first) != step ||
        std::ranges::any_of(operands.subspan(1), [&](ValueId other) { return owners_.get(other) == first; }))
      return false;
    const Home home = homes_.get(first);
    return home.state_offset || home.carried ? updates_.get(first) == graph_.result(node)
                                             : home.block && !graph_.is_input(first);
  }

  void add_blocks(NodeId node, std::size_t step) {
    static const OpDef& view = builtin_op("view");
    static const OpDef& constant = builtin_op("const");
    if (&graph_.op(node) == &view || &graph_.op(node) == &constant) return;
    if (step < graph_.inputs().size()) return add_input(step);
    for (const ValueId operand : graph_.operands(node)) keep_until(operand, step);
    if (may_overwrite_operand(node, step)) {
      homes_[graph_.result(node)] = homes_.get(owners_.get(graph_.operands(node).front()));
      return;
    }
    for (const ValueId value : graph_.results(node)) homes_[value] = {add_block(room_for(graph_.type(value)), step)};
    if (graph_.op(node).has(Trait::HasRegions)) add_regions(node, step);
  }

  void add_input(std::size_t position) {
    const Input& input = graph_.inputs()[position];
    if (role_ == Role::LoopBody && position < graph_.outputs().size()) homes_[input.value].carried = position;
    if (role_ != Role::Main) return;
    // The caller writes all inputs before anything runs.
    homes_[input.value] =
        input.state ? Home{{}, state_.offsets.at(input.name)} : Home{add_block(room_for(graph_.type(input.value)), 0)};
  }

  /// They run in turn, so they share a block.
  void add_regions(NodeId node, std::size_t step) {
    if (graph_.op(node).name == "flow.scan") throw error("a scan must become a `flow.while` before it can run");
    std::int64_t bytes = 0;
    for (const auto& [param, argument] : ranges::views::zip(graph_.op(node).params, graph_.stored_arguments(node))) {
      if (!argument.is_region()) continue;
      const Role role = param.name == "body" ? Role::LoopBody : Role::Region;
      Planner inner(argument.region(), role, state_, in_place_, reorders_);
      plan_.regions[node].push_back(inner.run());
      for (const NodeId each : plan_.regions[node].back().order) {
        for (const ValueId value : argument.region().results(each)) {
          if (const std::optional<std::size_t> position = inner.homes_.get(inner.owners_.get(value)).carried)
            on_carried_.push_back({node, value, *position});
        }
      }
      bytes = std::max(bytes, plan_.regions[node].back().arena_bytes);
    }
    extra_blocks_.emplace_back(node, add_block(bytes, step));
  }

  void keep_outputs() {
    const std::size_t end = plan_.order.size();
    for (const Output& output : graph_.outputs()) {
      const ValueId value = graph_.value_of(output);
      const ValueId owner = owners_.get(value);
      keep_until(value, end);
      if (output.updates) keep_until(graph_.inputs()[*output.updates].value, end);
      if (updates_.get(owner) && updates_.get(owner) != owner)
        extra_blocks_.emplace_back(output.node, add_block(room_for(graph_.type(value)), end));
    }
  }

  const Graph& graph_;
  Role role_;
  const StateLayout& state_;
  const OpSet& in_place_;
  bool reorders_;
  MemoryPlan plan_;
  IdMap<ValueId, ValueId> owners_;  ///< the value whose memory a view shares; the other maps are by these
  IdMap<ValueId, std::size_t> last_reads_;
  IdMap<ValueId, ValueId> updates_;  ///< what an input is overwritten with at the end
  IdMap<ValueId, Home> homes_;
  std::vector<Block> blocks_;
  std::vector<OnCarried> on_carried_;
  std::vector<std::pair<NodeId, BlockId>> extra_blocks_;  ///< for regions, and for outputs that are set aside
};

}  // namespace

StateLayout lay_out_state(std::span<const Graph* const> methods) {
  StateLayout layout;
  for (const Graph* method : methods) {
    std::set<std::string_view> names;
    for (const Input& input : method->inputs()) {
      if (!input.state) continue;
      if (!names.insert(input.name).second) throw error("two pieces of state are named `{}`", input.name);
      if (layout.offsets.try_emplace(input.name, layout.bytes).second)
        layout.bytes = checked_add(layout.bytes, room_for(input.state.type()));
    }
  }
  return layout;
}

MemoryPlan plan_memory(const Graph& main, const StateLayout& state, std::span<const HostKernel> kernels,
                       bool may_reorder) {
  OpSet in_place;
  for (const HostKernel& kernel : kernels) {
    if (!kernel.in_place.empty()) in_place.insert(kernel.op);
  }
  MemoryPlan plan = Planner(main, Planner::Role::Main, state, in_place, false).run();
  if (!may_reorder) return plan;
  MemoryPlan other = Planner(main, Planner::Role::Main, state, in_place, true).run();
  return std::move(other.arena_bytes < plan.arena_bytes ? other : plan);
}

MemoryPlan plan_memory(const Graph& main) {
  const Graph* const method = &main;
  return plan_memory(main, lay_out_state({&method, 1}), {});
}

}  // namespace rewrite
