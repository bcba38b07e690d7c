// Turns one group of a placement into the graph of a delegate.
#pragma once

#include <map>
#include <set>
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

/// How to make delegates, beside the features of the engine.
struct DelegateOptions {
  /// If it is before `cleanup`, the lowered ops are only made legal.
  Phase last_phase = Phase::Workaround;
  EarlyCleanups early_cleanups;  ///< may be empty
  /// Features for one more run of the phase `workaround`, each on what some of the user's ops have become.
  std::map<std::string, std::set<OriginId>> repairs;
  /// If set, it has the last word on each rewrite.
  std::function<bool(const Rule&, OriginId place)> admits;
};

class DelegateBuilder {
 public:
  /// `options` may change between calls.
  DelegateBuilder(const Target& target, const Engine& engine, Lowerer& lowerer, const DelegateOptions& options);

  /// `units` are those of `group`, or some of them.
  [[nodiscard]] std::variant<DelegateGraph, Rejection> build(const Graph& original, const Placement& placement,
                                                             std::span<const NodeId> group,
                                                             std::span<const NodeId> units);

 private:
  void optimize(Graph& graph);
  void merge_if_changed(Graph& graph);
  /// With `only`, the rules fire on no nodes but those of these origins.
  void apply(Graph& graph, const RuleSet& rules, const Engine& engine, const std::set<OriginId>* only = nullptr);
  void work_around(Graph& graph);
  void clean_up(Graph& graph, const RuleSet& rules, const Engine& engine);
  std::optional<Rejection> legalize(Graph& graph);

  const Target& target_;
  Lowerer& lowerer_;
  const DelegateOptions& options_;
  const Engine& before_layout_;
  Engine after_layout_;
  std::pair<NodeId, std::size_t> merged_at_;  ///< the next id and the live nodes when duplicates were last merged
  RuleSet rules_before_layout_;
  RuleSet rules_after_layout_;
  RuleSet tuning_rules_;
  RuleSet workarounds_;
};

}  // namespace rewrite
