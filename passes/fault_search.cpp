#include "passes/fault_search.hpp"

#include <algorithm>
#include <set>

#include <range/v3/view/reverse.hpp>

#include "ir/support/bisect.hpp"

namespace rewrite {
namespace {

/// Those that lie on a path from the first to the last.
std::vector<NodeId> units_between(const Graph& graph, const Placement& placement, std::span<const NodeId> units) {
  std::set<NodeId> after_first{units.front()};
  for (const NodeId node : units) {
    if (std::ranges::any_of(placement.unit(node)->inputs,
                            [&](ValueId input) { return after_first.contains(graph.producer(input)); }))
      after_first.insert(node);
  }
  std::set<NodeId> before_last{units.back()};
  for (const NodeId node : units | ranges::views::reverse) {
    if (!before_last.contains(node)) continue;
    for (const ValueId input : placement.unit(node)->inputs) before_last.insert(graph.producer(input));
  }
  std::vector<NodeId> between;
  std::ranges::copy_if(units, std::back_inserter(between), [&](NodeId node) {
    return node == units.front() || node == units.back() || (after_first.contains(node) && before_last.contains(node));
  });
  return between;
}

}  // namespace

std::vector<NodeId> units_at_fault(const Graph& graph, const Placement& placement, std::span<const NodeId> group,
                                   const Fails& fails) {
  group = group.first(bisect(0, group.size(), [&](std::size_t count) { return fails(group.first(count)); }));
  // The other end is mostly near, and short runs are quick to try.
  std::size_t enough = 1;
  while (enough < group.size() && !fails(group.last(enough))) enough *= 2;
  group = group.last(
      bisect(enough / 2, std::min(enough, group.size()), [&](std::size_t count) { return fails(group.last(count)); }));

  std::vector<NodeId> between = units_between(graph, placement, group);
  if (between.size() < group.size() && fails(between)) return between;
  return {group.begin(), group.end()};
}

}  // namespace rewrite
