// What must be remembered about the user's own ops, because rewriting blurs it. It is kept by origin.
#pragma once

#include "ir/graph.hpp"

namespace rewrite {

class SourceFacts {
 public:
  /// From a graph that has just been imported.
  explicit SourceFacts(const Graph& graph);

  /// Whether the node is all that one of the user's ops became, and not something that we added for it.
  [[nodiscard]] bool is_as_written(const Graph& graph, NodeId node) const;
  /// Whether the node belongs to arithmetic in which PyTorch promoted an integer tensor to a float.
  [[nodiscard]] bool is_mixed_arithmetic(const Graph& graph, NodeId node) const;
  [[nodiscard]] bool has_mixed_arithmetic() const { return has_mixed_arithmetic_; }

 private:
  struct Facts {
    const OpDef* only_op = nullptr;
    bool has_several_ops = false;
    bool is_mixed_arithmetic = false;
  };

  void add(const Graph& graph);
  [[nodiscard]] Facts facts_of(const Graph& graph, NodeId node) const { return by_origin_.get(graph.origin_id(node)); }

  IdMap<OriginId, Facts> by_origin_;
  bool has_mixed_arithmetic_ = false;
};

/// A graph that was written as text has no origins. Its nodes get one for each op, so that messages can name them.
void give_every_node_an_origin(Graph& graph);

}  // namespace rewrite
