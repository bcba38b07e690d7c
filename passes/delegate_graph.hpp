// Turns one group of a placement into the graph of a delegate.
#pragma once

#include <utility>
#include <vector>

#include "passes/hooks.hpp"
#include "passes/placement.hpp"

namespace rewrite {

/// A graph that vendors' compilers handle: every input is used, no input is an output, and no value is
/// returned twice. It has no outputs if nothing is left for it to do.
struct DelegateGraph {
  /// Where a value of the original graph comes from.
  struct Result {
    ValueId original;
    std::size_t output = 0;
    ValueId passed_through;  ///< if set, it is just this other value of the original graph

    bool operator==(const Result&) const = default;
  };

  Graph graph;
  std::vector<ValueId> arguments;  ///< values of the original graph, one for each input
  std::vector<Result> results;
};

class DelegateBuilder {
 public:
  /// If `last_phase` is before `cleanup`, the lowered ops are only made legal.
  DelegateBuilder(const Target& target, const Engine& engine, Lowerer& lowerer, Phase last_phase,
                  const EarlyCleanups& early_cleanups);

  [[nodiscard]] std::variant<DelegateGraph, Rejection> build(const Graph& original, const Placement& placement,
                                                             std::size_t group);

 private:
  void optimize(Graph& graph);
  void merge_if_changed(Graph& graph);
  void apply(Graph& graph, const RuleSet& rules, const Engine& engine);
  void clean_up(Graph& graph, const RuleSet& rules, const Engine& engine);
  std::optional<Rejection> legalize(Graph& graph);

  const Target& target_;
  Lowerer& lowerer_;
  Phase last_phase_;
  const EarlyCleanups& early_cleanups_;
  const Engine& before_layout_;
  Engine after_layout_;
  std::pair<NodeId, std::size_t> merged_at_;  ///< the next id and the live nodes when duplicates were last merged
  RuleSet rules_before_layout_;
  RuleSet rules_after_layout_;
  RuleSet tuning_rules_;
  RuleSet workarounds_;
};

}  // namespace rewrite
