// The part of `Matcher` that looks forward, among the readers of a value.
#include <set>

#include <range/v3/view/drop.hpp>
#include <range/v3/view/zip.hpp>

#include "patterns/engine/builder.hpp"
#include "patterns/engine/interpreter.hpp"

namespace rewrite {
namespace {

/// How many values are looked at behind one anchor, so that a search costs constant time.
constexpr std::size_t kMostReaders = 4096;

bool passes_moves(const Pattern& pattern) {
  return pattern.kind == Pattern::Kind::Through || std::ranges::any_of(pattern.parts, passes_moves) ||
         (pattern.named != nullptr && passes_moves(pattern.named->pattern.value()));
}

/// The used values that are at most as many ops behind `anchor` as the pattern is deep, in the order of their making.
std::vector<ValueId> candidates_behind(const Graph& graph, const Attr& anchor, const Pattern& pattern) {
  if (!anchor.is_value()) return {};
  const bool moves_are_free = passes_moves(pattern);
  std::set<ValueId> found;
  std::vector<ValueId> level{anchor.value()};
  for (int depth = 0; depth < pattern.depth; ++depth) {
    std::vector<ValueId> next;
    while (!level.empty()) {
      const ValueId value = level.back();
      level.pop_back();
      graph.for_each_user(value, [&](NodeId user) {
        for (const ValueId result : graph.results(user)) {
          if (!graph.is_used(result) || !found.insert(result).second) continue;
          (moves_are_free && only_rearranges(graph, result) ? level : next).push_back(result);
        }
        if (found.size() > kMostReaders)
          throw MissSignal{fmt::format("more than {} values read this one", kMostReaders), pattern.span};
      });
    }
    level = std::move(next);
  }
  return {found.begin(), found.end()};
}

}  // namespace

std::vector<ValueId> Matcher::every_match(const Pattern& every) {
  look_outside();
  const Pattern& member = every.parts.front();
  const auto names = every.parts | ranges::views::drop(1);
  const std::vector<Attr> before(frame_.begin(), frame_.end());
  const auto agrees = [&](const Pattern& shared) { return same_value(frame_[shared.slot], before[shared.slot]); };
  std::vector<ValueId> found;
  std::vector<std::vector<Attr>> columns(every.bound.size());
  for (const ValueId candidate : candidates_behind(graph_, frame_[every.anchor], member)) {
    Choices choices;
    bool fits = false;
    do {
      fits = Matcher(interpreter_, frame_, choices, nullptr, nullptr).matches(member, candidate) &&
             std::ranges::all_of(names, agrees);
    } while (!fits && interpreter_.retry(choices, member));
    if (!fits) continue;
    found.push_back(candidate);
    for (auto&& [column, slot] : ranges::views::zip(columns, every.bound)) column.push_back(frame_[slot]);
  }
  std::ranges::copy(before, frame_.begin());
  for (auto&& [column, slot] : ranges::views::zip(columns, every.bound)) frame_[slot] = std::move(column);
  return found;
}

bool Matcher::matches_roots(const Pattern& pattern, ValueId first, std::vector<ValueId>& roots) {
  if (!matches(pattern.parts.front(), first)) return false;
  if (pattern.kind == Pattern::Kind::Every) {
    roots = every_match(pattern);
    return std::ranges::count(roots, first) > 0;
  }
  roots = {first};
  for (const Pattern& root : pattern.parts | ranges::views::drop(1)) {
    std::vector<ValueId> candidates = candidates_behind(graph_, frame_[root.anchor], root);
    std::erase_if(candidates, [&](ValueId value) { return std::ranges::count(roots, value) > 0; });
    if (candidates.empty()) return mismatch(root, frame_[root.anchor], "another reader");
    roots.push_back(candidates[choices_.choose(candidates.size())]);
    reader_ = {};
    if (!matches(root, roots.back())) return false;
  }
  return true;
}

}  // namespace rewrite
