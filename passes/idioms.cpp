#include "passes/idioms.hpp"

#include <algorithm>
#include <vector>

namespace rewrite {
namespace {

/// A rule of version 1 was written when only the whole op could reach it.
void accept_what_users_replace(Engine& engine) {
  for (const Rule* rule : engine.library.rule_outlines()) {
    if (rule->batch == 0 || rule->version < 2 || rule->is_definition || rule->is_claim) continue;
    for (const OpDef* root : rule->roots) engine.capabilities.features.emplace("accepts " + root->name);
  }
}

}  // namespace

std::size_t find_idioms(Graph& graph, Engine engine, bool finds_all) {
  accept_what_users_replace(engine);
  if (finds_all) engine.capabilities.features.emplace("whole_idioms");
  const std::vector<const Rule*> finders = rules_of(engine.library, {Phase::Find}, engine.capabilities);
  if (finders.empty()) return 0;

  // A user's op may have taken the name of a composite one, and mean something else.
  const auto is_known = [&](NodeId node) { return engine.library.ops().find(graph.op(node).name) == &graph.op(node); };
  const auto adds_known_ops = [&](const Rewrite& found) { return std::ranges::all_of(found.added(graph), is_known); };
  return apply_rules(graph, RuleSet(finders), engine, {.accept = adds_known_ops});
}

}  // namespace rewrite
