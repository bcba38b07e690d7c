#include "passes/recovery.hpp"

#include <algorithm>
#include <set>

#include <range/v3/view/reverse.hpp>

#include "ir/order.hpp"
#include "ir/support/bisect.hpp"
#include "patterns/engine/interpreter.hpp"

namespace rewrite {
namespace {

/// How many parts of delegates the backend is asked about in one compile. Then it is all or nothing.
constexpr int kMostTrials = 200;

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

/// `group` fails. Returns some of its units that still do, after a number of trials that grows with its logarithm.
/// Most faults lie in how a vendor's compiler joins neighbours, so the first and the last are the ones to part.
std::vector<NodeId> units_at_fault(const Graph& graph, const Placement& placement, std::span<const NodeId> group,
                                   const std::function<bool(std::span<const NodeId>)>& fails) {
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

}  // namespace

Recovery::Recovery(const Graph& graph, const Target& target, Placement& placement, DelegateOptions& options,
                   Build build)
    : graph_(graph),
      target_(target),
      placement_(placement),
      options_(options),
      build_(std::move(build)),
      trials_left_(kMostTrials) {}

/// What the backend says of a delegate of only these units. Views alone would never be one.
std::optional<Rejection> Recovery::trial(std::span<const NodeId> group, std::span<const NodeId> units) {
  if (std::ranges::all_of(units, [&](NodeId node) { return placement_.unit(node)->is_idle; })) return std::nullopt;
  --trials_left_;
  const std::optional<Rejection> why = build_(group, units);
  return why && why->cause == Rejection::Cause::Backend ? why : std::nullopt;
}

void Recovery::recover(std::span<const NodeId> group, Rejection why) {
  if (why.cause != Rejection::Cause::Backend) return placement_.send_to_host(group, why);
  if (trials_left_ <= 0) {
    if (!repair(group, group, why)) placement_.send_to_host(group, why);
    return;
  }
  const std::vector<NodeId> culprits = units_at_fault(graph_, placement_, group, [&](std::span<const NodeId> units) {
    const std::optional<Rejection> failure = trial(group, units);
    why = failure.value_or(why);
    return failure.has_value();
  });
  --trials_left_;
  if (repair(group, culprits, why)) return;
  if (culprits.size() > 1 && placement_.part_from(culprits.back(), culprits.front())) {
    note(culprits, why, "starts another delegate");
  } else {
    placement_.send_to_host(std::span(culprits).last(1), why);
  }
}

/// Keeps the first of the target's repairs that is new to these units, and with which they are right.
bool Recovery::repair(std::span<const NodeId> group, std::span<const NodeId> units, const Rejection& why) {
  for (const std::string& feature : target_.repairs) {
    const auto before = options_.repairs;
    for (const NodeId unit : units) {
      const Fragment& fragment = placement_.unit(unit)->fragment;
      for (const NodeId node : cone_since(graph_, fragment.results, fragment.first))
        options_.repairs[feature].insert(graph_.origin_id(node));
    }
    if (options_.repairs != before && !trial(group, units)) {
      note(units, why, fmt::format("is built with `{}`", feature));
      return true;
    }
    options_.repairs = before;
  }
  return false;
}

void Recovery::note(std::span<const NodeId> units, const Rejection& why, std::string_view step) {
  notes_.push_back(
      fmt::format("{} {}, because otherwise {}", describe(graph_, subject_of(graph_, units.back())), step, why.reason));
}

}  // namespace rewrite
