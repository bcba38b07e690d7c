#include "passes/placement.hpp"

#include <algorithm>

#include <range/v3/view/reverse.hpp>

#include "ir/order.hpp"
#include "patterns/engine/interpreter.hpp"

namespace rewrite {

Placement::Placement(Graph& graph, Lowerer& lowerer, std::function<std::optional<Rejection>(NodeId)> objects)
    : graph_(graph),
      lowerer_(lowerer),
      objects_(std::move(objects)),
      order_(topological_order(graph)),
      states_(graph.next_node().index) {}

void Placement::update() {
  do {
    mark_needed();
    assign_levels();
  } while (send_back_idle_groups());
}

bool Placement::part_from(NodeId unit, NodeId earlier) {
  if (states_[unit.index].parted_from) return false;
  states_[unit.index].parted_from = earlier;
  return true;
}

void Placement::send_to_host(std::span<const NodeId> units, const Rejection& why) {
  for (const NodeId node : units) {
    states_[node.index].sent_back = true;
    reject(node, why);
  }
}

/// A quantized op is tried from its `quantize` first. Why that failed is the cause, not that it then has float
/// operands.
void Placement::reject(NodeId node, Rejection why) {
  const Rejection* kept = &rejections_.emplace_back(std::move(why));
  for (const NodeId each : {node, subject_of(graph_, node)}) {
    if (states_[each.index].rejection == nullptr) states_[each.index].rejection = kept;
  }
}

void Placement::try_node(NodeId node) {
  State& state = states_[node.index];
  const bool is_structural = graph_.op(node).has(Trait::Pinned) || graph_.constant(graph_.result(node)) != nullptr;
  if (std::exchange(state.tried, true) || is_structural) return;
  if (std::optional<Rejection> objection = objects_(node)) return reject(node, std::move(*objection));
  std::variant<Fragment, Rejection> outcome = lowerer_.lower_beside(graph_, node);
  if (Fragment* fragment = std::get_if<Fragment>(&outcome)) {
    state.unit = &units_.emplace_back(make_unit(node, std::move(*fragment)));
  } else {
    reject(node, std::get<Rejection>(std::move(outcome)));
  }
}

Unit Placement::make_unit(NodeId node, Fragment fragment) const {
  Unit unit;
  // The pins read the results, so one that is an original value is found too.
  for (NodeId each = fragment.first; each < fragment.end; ++each.index) {
    if (!graph_.is_live(each)) continue;
    for (const ValueId operand : graph_.operands(each)) {
      if (graph_.producer(operand) < fragment.first && graph_.constant(operand) == nullptr)
        unit.inputs.push_back(operand);
    }
  }
  const NodeId subject = subject_of(graph_, node);
  const bool swallows_subject =
      subject != node && std::count(unit.inputs.begin(), unit.inputs.end(), graph_.operands(node).front()) == 0;
  unit.is_idle = graph_.op(swallows_subject ? subject : node).has(Trait::Idle);
  unit.fragment = std::move(fragment);
  return unit;
}

void Placement::mark_needed() {
  for (State& state : states_) state.read_by_host = state.read_by_unit = state.on_host = state.in_group = false;
  for (const NodeId node : order_ | ranges::views::reverse) {
    State& state = states_[node.index];
    if (!state.read_by_host && !state.read_by_unit && !graph_.op(node).has(Trait::Pinned)) continue;
    try_node(node);
    const bool is_taken = state.unit != nullptr && !state.sent_back;
    if (is_copied(node)) {
      state.in_group = state.read_by_host && is_taken && !state.unit->is_idle;
      state.on_host = state.read_by_host && !state.in_group;
    } else {
      state.in_group = is_taken;
      state.on_host = !is_taken && (state.read_by_host || graph_.op(node).has(Trait::Pinned) ||
                                    graph_.constant(graph_.result(node)) == nullptr);
    }
    if (state.in_group) {
      for (const ValueId input : state.unit->inputs) states_[graph_.producer(input).index].read_by_unit = true;
    } else if (state.on_host) {
      for (const ValueId operand : graph_.operands(node)) states_[graph_.producer(operand).index].read_by_host = true;
    }
  }
}

void Placement::assign_levels() {
  groups_.clear();
  escapes_ = {};
  for (const NodeId node : order_) {
    State& state = states_[node.index];
    if (!state.in_group && !state.on_host) continue;
    const std::span<const ValueId> read = state.in_group ? std::span(state.unit->inputs) : graph_.operands(node);
    const bool is_parted = state.in_group && state.parted_from && states_[state.parted_from.index].in_group;
    state.level = is_parted ? level(state.parted_from) + 1 : 0;
    for (const ValueId value : read) {
      const NodeId producer = graph_.producer(value);
      if (state.in_group && is_copied(producer)) continue;
      state.level =
          std::max(state.level, level(producer) + (state.on_host && states_[producer.index].in_group ? 1 : 0));
    }
    for (const ValueId value : read) {
      if (state.on_host || (level(graph_.producer(value)) != state.level && !is_copied(graph_.producer(value))))
        escapes_[value] = true;
    }
    if (!state.in_group) continue;
    groups_.resize(std::max<std::size_t>(groups_.size(), state.level + 1));
    groups_[state.level].push_back(node);
  }
}

bool Placement::send_back_idle_groups() {
  bool sent = false;
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    // Making a constant counts as work only if there is no other.
    const auto is_idle = [&](NodeId node) { return unit(node)->is_idle || (is_copied(node) && groups_.size() > 1); };
    if (!std::all_of(groups_[index].begin(), groups_[index].end(), is_idle)) continue;
    send_to_host(groups_[index], {Rejection::Cause::Idle, "alone, it is not worth a call of the accelerator"});
    sent = true;
  }
  return sent;
}

}  // namespace rewrite
