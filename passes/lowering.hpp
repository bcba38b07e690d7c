// Trial lowering: turns one op into ops that a target accepts, or says why that can't be done.
//
// A rule's replacement is lowered in turn. If any part of it can't be, all of it is taken back and the next rule is
// tried. This is the only definition of "supported".
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "patterns/driver.hpp"
#include "targets/target.hpp"

namespace rewrite {

/// Accepted ops that compute a node's results, built beside it.
struct Fragment {
  NodeId first;  ///< its nodes are the live ones from here to `end`
  NodeId end;
  std::vector<ValueId> results;  ///< no id for one that is unused
};

class Lowerer {
 public:
  Lowerer(const Target& target, const Engine& engine);
  /// With these rules alone.
  Lowerer(const Target& target, const Engine& engine, RuleSet rules)
      : target_(target), engine_(engine), rules_(std::move(rules)), preparations_({}) {}

  /// Leaves the node and its users as they are. The fragment is pinned, so it stays although nothing uses it.
  /// A transposition that breaks a limit is left whole if it can be legalized, because layout may yet remove it.
  [[nodiscard]] std::variant<Fragment, Rejection> lower_beside(Graph& graph, NodeId node);
  /// Replaces the node, unless the target accepts it as it is.
  [[nodiscard]] std::optional<Rejection> lower_in_place(Graph& graph, NodeId node);
  /// Whether the nodes, which need have no users yet, may stand in a delegate that is still to be laid out.
  [[nodiscard]] bool may_stand(Graph& graph, const std::vector<NodeId>& nodes);

 private:
  struct Attempt;

  [[nodiscard]] std::optional<Rejection> objection_to(Graph& graph, NodeId node) const;
  std::optional<Rejection> settle(Graph& graph, NodeId node, int depth);
  std::variant<Attempt, Rejection> try_rules(Graph& graph, NodeId node, int depth);
  std::optional<Rejection> settle_new_nodes(Graph& graph, const Attempt& attempt, int depth);
  [[nodiscard]] std::optional<Rejection> first_stated_reason(Graph& graph, NodeId node) const;
  void start(bool defer_transpositions);

  const Target& target_;
  const Engine& engine_;
  RuleSet rules_;
  RuleSet preparations_;
  bool defers_transpositions_ = false;
  std::int64_t attempts_left_ = 0;
};

}  // namespace rewrite
