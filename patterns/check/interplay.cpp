#include "patterns/check/interplay.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/take.hpp>
#include <range/v3/view/transform.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/support/components.hpp"
#include "patterns/driver.hpp"
#include "patterns/tools/test_runner.hpp"

namespace rewrite::check {
namespace {

constexpr std::size_t kInstancesPerCycle = 24;
/// An instance has a handful of nodes, so rules that go on past this never end.
constexpr std::size_t kMostRewrites = 400;
constexpr std::int64_t kLargestTensor = 1 << 20;

template <typename T>
bool contains(const std::vector<T>& items, const T& item) {
  return std::ranges::find(items, item) != items.end();
}

bool fires(const Rule& rule, const Sketch& sketch, const Engine& engine) {
  Instance instance = rebuilt(sketch);
  try {
    return contains(rules_of(engine.library, {*rule.phase}, engine.capabilities), &rule) &&
           engine.try_rule(instance.graph, rule, instance.root);
  } catch (const Error&) {
    return false;
  }
}

/// A rule that builds nothing still brings two ops together, and a constant that it folds may be what another needs.
bool may_feed(const Mentions& first, const Mentions& second) {
  return first.built.empty() || first.builds_any_op ||
         std::ranges::any_of(first.built, [&](const OpDef* op) { return contains(second.matched, op); });
}

/// Stops the rules at the limit, and notes those that fire in the last half before it.
class LoopWatcher : public Watcher {
 public:
  bool permit(const Graph& graph, const Rewrite& rewrite) override {
    if (is_stopped() || graph.type(graph.result(rewrite.node)).size() > kLargestTensor) return false;
    if (++rewrites_ > kMostRewrites / 2) late.insert(&rewrite.rule);
    return true;
  }
  [[nodiscard]] bool is_stopped() const { return rewrites_ == kMostRewrites; }

  std::set<const Rule*> late;

 private:
  std::size_t rewrites_ = 0;
};

/// Those of the rules that never stop firing on this instance.
std::set<const Rule*> looping_rules(const Sketch& sketch, const RuleSet& rules, const Library& library,
                                    const Capabilities& target) {
  LoopWatcher watcher;
  try {
    Graph graph = rebuilt(sketch).graph;
    apply_rules(graph, rules, {library, target, &watcher});
  } catch (const Error&) {
    return {};  // that is one rule's own fault, which its search reports
  }
  return watcher.is_stopped() ? watcher.late : std::set<const Rule*>();
}

}  // namespace

const Rule* shadowing_rule(const Subject& subject, const std::vector<Sketch>& fired, const Library& library) {
  const Rule& rule = *subject.rule;
  if (!rule.phase || runs_on_trial(&rule) || rule.phase >= Phase::Cleanup || fired.empty()) return nullptr;
  for (const Rule* earlier : library.rules()) {
    if (earlier == &rule) break;
    if (earlier->phase != rule.phase || !earlier->is_rooted_at(*rule.root)) continue;
    const auto is_taken = [&](const Sketch& each) {
      return fires(*earlier, each, {library, subject.targets[each.target]});
    };
    if (std::ranges::all_of(fired, is_taken)) return earlier;
  }
  return nullptr;
}

CycleFinder::CycleFinder(const Library& library) : library_(library) {
  using enum Phase;
  // As they run together. In a trial, the target's limits end the rewriting.
  for (const std::vector<Phase>& phases : std::vector<std::vector<Phase>>{{Import},
                                                                          {Find},
                                                                          {Balance},
                                                                          {Decompose, Canonicalize},
                                                                          {Annotate},
                                                                          {Quantize},
                                                                          {Prepare, Canonicalize},
                                                                          {Tune, Cleanup, Polish},
                                                                          {Cleanup, Arrange, Turn},
                                                                          {Workaround}}) {
    std::vector<const Rule*> rules;
    for (const Phase phase : phases) {
      std::ranges::copy_if(library.rules(), std::back_inserter(rules),
                           [&](const Rule* rule) { return rule->phase == phase; });
    }
    add_components(rules);
  }
}

void CycleFinder::add_components(const std::vector<const Rule*>& rules) {
  const auto mentions =
      rules | ranges::views::transform([](const Rule* rule) { return mentions_of(*rule); }) | ranges::to_vector;
  std::vector<Edge> edges;
  for (std::size_t from = 0; from < rules.size(); ++from) {
    for (std::size_t to = 0; to < rules.size(); ++to) {
      if (may_feed(mentions[from], mentions[to])) edges.emplace_back(from, to);
    }
  }
  const std::vector<std::size_t> numbers = strong_components(rules.size(), edges);
  std::map<std::size_t, Component> by_number;
  for (const auto& [rule, mentioned, number] : ranges::views::zip(rules, mentions, numbers)) {
    Component& component = by_number[number];
    if (std::ranges::count(numbers, number) > 1 || may_feed(mentioned, mentioned)) component.rules.push_back(rule);
    for (const std::string_view feature : mentioned.features) component.every_feature.features.emplace(feature);
  }
  for (auto& entry : by_number) {
    if (!entry.second.rules.empty()) components_.push_back(std::move(entry.second));
  }
}

std::optional<Cycle> CycleFinder::confirm(const Subject& subject, const std::vector<Sketch>& fired) const {
  for (const Component& component : components_) {
    if (!contains(component.rules, subject.rule)) continue;
    // The rule's own target, and one on which as many others run as can.
    for (const Capabilities* target : {&subject.targets.front(), &component.every_feature}) {
      std::vector<const Rule*> active = component.rules;
      const std::vector<const Rule*> running = rules_of(
          library_,
          {Phase::Import, Phase::Canonicalize, Phase::Find, Phase::Balance, Phase::Decompose, Phase::Annotate,
           Phase::Quantize, Phase::Prepare, Phase::Cleanup, Phase::Turn, Phase::Polish, Phase::Tune, Phase::Workaround},
          *target);
      std::erase_if(active, [&](const Rule* rule) { return !contains(running, rule); });
      const RuleSet rules(active);
      for (const Sketch& sketch : fired | ranges::views::take(kInstancesPerCycle)) {
        const std::set<const Rule*> looping = looping_rules(sketch, rules, library_, *target);
        if (!looping.contains(subject.rule)) continue;
        std::erase_if(active, [&](const Rule* rule) { return !looping.contains(rule); });
        return Cycle{std::move(active), sketch};
      }
    }
  }
  return std::nullopt;
}

}  // namespace rewrite::check
