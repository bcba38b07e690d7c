#include "patterns/check/subject.hpp"

#include <algorithm>
#include <map>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/order.hpp"
#include "patterns/check/mutate.hpp"
#include "patterns/check/trial.hpp"
#include "patterns/driver.hpp"
#include "patterns/tools/test_runner.hpp"

namespace rewrite::check {
namespace {

/// Their combinations are all listed.
constexpr std::size_t kMostFeatures = 6;
constexpr std::int64_t kMostElementsInStart = 1 << 20;

struct Given {
  const RuleTest* test;
  Graph graph;
};

std::vector<Capabilities> targets_of(const Rule& rule, const Mentions& mentions, const Library& library) {
  const auto runs_for = [&](const Capabilities& target) {
    const std::vector<const Rule*> active = rules_of(library, {*rule.phase}, target);
    return std::ranges::find(active, &rule) != active.end();
  };
  const std::size_t features = std::min(mentions.features.size(), kMostFeatures);
  std::vector<Capabilities> targets;
  for (std::size_t chosen = 0; chosen < std::size_t{1} << features; ++chosen) {
    Capabilities target;
    for (const auto& [i, feature] : ranges::views::enumerate(mentions.features)) {
      if (i >= features || ((chosen >> i) & 1) != 0) target.features.emplace(feature);
    }
    if (rule.condition == nullptr || runs_for(target)) targets.push_back(std::move(target));
  }
  if (targets.empty()) targets.emplace_back();
  // A chip's limits are far above the sizes of an instance, so a rule that splits at one also meets tiny limits.
  const std::size_t plain = mentions.sizes.empty() ? 0 : targets.size();
  for (std::size_t i = 0; i < plain; ++i) {
    for (const std::int64_t limit : {2, 3, 8}) {
      Capabilities target = targets[i];
      for (const std::string_view name : mentions.sizes) target.settings.emplace(name, limit);
      targets.push_back(std::move(target));
    }
  }
  return targets;
}

/// A test need not name the features that the `phase` line asks for, so this is the nearest that has them. One
/// with the test's own settings is added.
std::size_t nearest_target(Subject& subject, const Capabilities& wanted) {
  const auto distance = [&](const Capabilities& target) {
    return std::ranges::count_if(subject.mentions.features,
                                 [&](std::string_view feature) { return target.has(feature) != wanted.has(feature); });
  };
  const auto nearest = std::ranges::min_element(
      subject.targets, [&](const Capabilities& a, const Capabilities& b) { return distance(a) < distance(b); });
  if (wanted.settings.empty()) return static_cast<std::size_t>(nearest - subject.targets.begin());
  subject.targets.push_back({nearest->features, wanted.settings});
  return subject.targets.size() - 1;
}

/// Where the patterns of two members of a family differ, puts the op of the second in place of that of the first.
void adapt(Sketch& sketch, const Pattern& from, const Pattern& to, const Mentions& mentions, Random& random) {
  for (std::size_t step = 0; from.op != to.op && to.op != nullptr && step < sketch.steps.size(); ++step) {
    if (from.op != nullptr && sketch.steps[step].op == from.op) exchange_op(sketch, step, *to.op, mentions, random);
  }
  for (const auto& [from_part, to_part] : ranges::views::zip(from.parts, to.parts))
    adapt(sketch, from_part, to_part, mentions, random);
}

bool fires_at_root(const Subject& subject, Sketch sketch, const Library& library) {
  Random random(0);
  return run_trial(subject, library, sketch, {.most_elements = kMostElementsInStart}, random).outcome ==
         Trial::Outcome::Opaque;
}

/// From a test of `member`, which is the subject's rule or another of its family.
void add_starts(Subject& subject, const Rule& member, const Given& given, const Library& library) {
  Random random(subject.starts.size());
  Graph graph = given.graph;
  if (!member.is_definition) apply_rules(graph, RuleSet({}), {library});  // folds constants
  for (const NodeId node : topological_order(graph)) {
    if (!member.is_rooted_at(graph.op(node))) continue;
    std::vector<Sketch> sketches{sketch_around(graph, node), sketch_of(graph, node)};
    const std::size_t target = nearest_target(subject, given.test->capabilities);
    for (Sketch& sketch : sketches) {
      sketch.target = target;
      adapt(sketch, member.pattern, subject.rule->pattern, subject.mentions, random);
      sketch.tidy();
    }
    // Whatever the rule says, it looks around if it needs the rest of its example to fire.
    bool& looks_around = subject.mentions.looks_around;
    if (!looks_around && !member.is_definition && sketches.front().steps.size() > sketches.back().steps.size())
      looks_around =
          !fires_at_root(subject, sketches.back(), library) && fires_at_root(subject, sketches.front(), library);
    if (!looks_around) sketches.erase(sketches.begin());
    for (Sketch& sketch : sketches) {
      const auto is_same = [&](const Sketch& other) { return other.fingerprint() == sketch.fingerprint(); };
      if (std::ranges::none_of(subject.starts, is_same)) subject.starts.push_back(std::move(sketch));
    }
  }
}

}  // namespace

std::vector<Subject> subjects_of(const std::vector<const Rule*>& rules, Library& library) {
  std::map<std::string_view, std::vector<const Rule*>> families;
  for (const Rule* rule : rules) families[rule->name.text()].push_back(rule);
  std::map<std::string_view, std::vector<Given>> tests;
  for (const RuleTest* test : library.tests()) {
    if (families.contains(test->subject) || parse_phase(test->subject))
      tests[test->subject].push_back({test, parse_test(*test, library.ops()).given});
  }

  std::vector<Subject> subjects;
  for (const Rule* rule : rules) {
    Subject& subject = subjects.emplace_back(Subject{rule, mentions_of(*rule)});
    subject.targets = targets_of(*rule, subject.mentions, library);
    const auto add_from = [&](std::string_view name, const Rule& member) {
      for (const Given& given : tests[name]) {
        const bool is_own = given.test->example_of == nullptr
                                ? given.test->span.file == rule->span().file || name == rule->name.text()
                                : given.test->example_of == rule || rule->is_claim;
        try {
          if (is_own) add_starts(subject, member, given, library);
        } catch (const Error& failure) {
          throw failure.at(given.test->span);
        }
      }
    };
    add_from(rule->name.text(), *rule);
    // A test that is not repeated for each member serves them all.
    const bool has_example = std::ranges::any_of(tests[rule->name.text()],
                                                 [&](const Given& given) { return given.test->example_of == rule; });
    for (const Rule* member : families[rule->name.text()]) {
      if (member != rule && !has_example && !rule->is_claim) add_from(rule->name.text(), *member);
    }
    if (subject.starts.empty() && rule->phase) add_from(to_string(*rule->phase), *rule);
  }
  return subjects;
}

}  // namespace rewrite::check
