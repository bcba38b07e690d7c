// Applies rules to a graph until none matches.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "patterns/engine/matcher.hpp"
#include "patterns/engine/rule_set.hpp"

namespace rewrite {

/// A replacement that has been built beside the node, and has no users yet.
struct Rewrite {
  const Rule& rule;
  NodeId node;
  std::vector<ValueId> replacement;  ///< one for each result; no id for one that is unused
  NodeId first_new;                  ///< the rule added the nodes from this one on
  /// The other roots of a rule with several, each with its replacement.
  std::vector<std::pair<ValueId, ValueId>> siblings;

  /// The new nodes that the replacements need.
  [[nodiscard]] std::vector<NodeId> added(const Graph& graph) const;
  /// Gives all uses of the matched values to their replacements, and erases nothing.
  void redirect_uses(Graph& graph) const;
};

/// Sees what the engine does, to trace it, count it or hold it back.
class Watcher {
 public:
  Watcher() = default;
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  virtual ~Watcher() = default;

  /// Asked before each rewrite. Returning false undoes it, and the next rule is tried.
  virtual bool permit(const Graph& /*graph*/, const Rewrite& /*rewrite*/) { return true; }
  /// If so, `missed` hears of each node with the rule's root op at which the rule doesn't apply.
  [[nodiscard]] virtual bool wants_misses(const Rule& /*rule*/) const { return false; }
  virtual void missed(const Graph& /*graph*/, const Rule& /*rule*/, NodeId /*node*/, const Miss& /*miss*/) {}
};

/// What every use of rules needs.
struct Engine {
  const Library& library;
  Capabilities capabilities;
  Watcher* watcher = nullptr;
  /// If not, `if cheaper` always holds. Another target may have other costs, so a rule must be right without it.
  bool weighs_costs = true;

  [[nodiscard]] RuleSet rules(std::initializer_list<Phase> phases) const {
    return RuleSet(rules_of(library, phases, capabilities));
  }
  /// The rules to try at a node. With a watcher that is all with its op, so that it can be told why they miss.
  [[nodiscard]] RuleSet::Candidates candidates(const RuleSet& rules, const Graph& graph, NodeId node) const {
    return watcher != nullptr ? rules.all_candidates(graph.op(node)) : rules.candidates(graph, node, capabilities);
  }
  /// Builds the rule's replacement for the node, or leaves the graph as it was and fills in `miss`, if that isn't null.
  /// Throws an `Error` for a mistake in the rule, such as a replacement of another type.
  /// If the rule is the latest of some `candidates`, they learn from its miss.
  [[nodiscard]] std::optional<Rewrite> try_rule(Graph& graph, const Rule& rule, NodeId node, Miss* miss = nullptr,
                                                RuleSet::Candidates* candidates = nullptr) const;
  /// Calls a function of a shipped module, for a pass that needs to know something about ops. A miss gives none.
  [[nodiscard]] Attr call(Graph& graph, std::string_view module, std::string_view function,
                          const std::vector<Attr>& arguments) const;
  /// An op that a pass relies on. Throws if no pattern file declares it.
  [[nodiscard]] const OpDef& op(std::string_view name) const;
};

struct DriverOptions {
  /// Only nodes from this one on are rewritten.
  NodeId first{0};
  /// If set, a rewrite stands only when this returns true.
  std::function<bool(const Rewrite&)> accept;
};

/// Folds constants and applies the rules, revisiting only what a change touched. Returns the number of rewrites.
/// Throws an `Error` that names the rules if they keep feeding each other.
std::size_t apply_rules(Graph& graph, const RuleSet& rules, const Engine& engine, const DriverOptions& options = {});

/// Applies the rules of the `import` phase, and then replaces the remaining PyTorch ops by their definitions.
std::size_t import_ops(Graph& graph, const Engine& engine);

}  // namespace rewrite
