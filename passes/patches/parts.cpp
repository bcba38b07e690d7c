#include "passes/patches/parts.hpp"

#include <algorithm>

#include "ir/support/checked.hpp"

namespace rewrite {

Box Box::along(std::size_t axis, std::int64_t from, std::int64_t to) const {
  Box part = *this;
  part.start[axis] = from;
  part.end[axis] = to;
  return part;
}

Box Box::share(std::size_t axis, std::int64_t index, std::int64_t count) const {
  const std::int64_t length = end[axis] - start[axis];
  return along(axis, start[axis] + (length * index / count), start[axis] + (length * (index + 1) / count));
}

Shape Box::size() const {
  Shape lengths(start.size());
  std::ranges::transform(end, start, lengths.begin(), std::minus());
  return lengths;
}

bool Box::is_empty() const { return !std::ranges::equal(start, end, std::less()); }

void Box::include(const Box& other) {
  std::ranges::transform(start, other.start, start.begin(), std::ranges::min);
  std::ranges::transform(end, other.end, end.begin(), std::ranges::max);
}

Attr Parts::ask(std::string_view function, const std::vector<Attr>& arguments) const {
  return engine_.call(graph_, "patches.parts", function, arguments);
}

const std::vector<Parts::Windows>& Parts::windows_of(NodeId node) {
  const auto [entry, is_new] = windows_.try_emplace(node);
  if (!is_new || graph_.result_count(node) != 1) return entry->second;
  const Type type = graph_.type(graph_.result(node));
  for (int axis = 0; axis < type.rank(); ++axis) {
    Windows& windows = entry->second.emplace_back();
    const Attr found = type.dim(axis) > 1 ? ask("windows_of", {graph_.result(node), axis}) : Attr();
    if (found.is_none()) continue;
    for (const Attr& each : found.list()) {
      const Shape n = each.integers();
      windows.push_back(n.empty() ? std::nullopt
                                  : std::optional(Window{static_cast<std::size_t>(n[0]), n[1], n[2], n[3], n[4]}));
    }
  }
  return entry->second;
}

bool Parts::has_parts(NodeId node) { return !std::ranges::all_of(windows_of(node), &Windows::empty); }

Box Parts::computable(NodeId node, Box wanted) {
  const std::vector<Windows>& by_axis = windows_of(node);
  for (std::size_t axis = 0; axis < by_axis.size(); ++axis) {
    std::int64_t grain = by_axis[axis].empty() ? graph_.type(graph_.result(node)).shape()[axis] : 1;
    for (const std::optional<Window>& window : by_axis[axis]) grain = window ? std::max(grain, window->grain) : grain;
    wanted.start[axis] -= wanted.start[axis] % grain;
    wanted.end[axis] = ceil_div(wanted.end[axis], grain) * grain;
  }
  return wanted;
}

Box Parts::read_for(NodeId node, std::size_t operand, const Box& computed) {
  Box read = Box::all_of(graph_.operand_types(node)[operand]);
  const std::vector<Windows>& by_axis = windows_of(node);
  for (std::size_t axis = 0; axis < by_axis.size(); ++axis) {
    if (by_axis[axis].empty() || !by_axis[axis][operand]) continue;
    const auto [along, stride, span, before, grain] = *by_axis[axis][operand];
    read.start[along] = std::max<std::int64_t>((computed.start[axis] / grain * stride) - before, 0);
    read.end[along] = std::min((((computed.end[axis] / grain) - 1) * stride) - before + span, read.end[along]);
  }
  return read;
}

std::vector<Box> Parts::boxes_for(std::span<const NodeId> nodes, const Box& last) {
  std::map<ValueId, Box> wanted{{graph_.result(nodes.back()), last}};
  std::vector<Box> boxes;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Box computed = computable(*node, wanted.at(graph_.result(*node)));
    const std::span<const ValueId> operands = graph_.operands(*node);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Box read = read_for(*node, i, computed);
      if (read.is_empty()) return {boxes.rbegin(), boxes.rend()};
      wanted.try_emplace(operands[i], read).first->second.include(read);
    }
    boxes.push_back(computed);
  }
  return {boxes.rbegin(), boxes.rend()};
}

}  // namespace rewrite
