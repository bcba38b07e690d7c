// Orders in which to visit a graph's nodes.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

/// The inputs, then every node that an output needs, each after its operands, with the `output` nodes among them.
/// It depends only on the graph's structure, not on its ids. A graph with in-place ops, where order matters, is instead
/// listed whole, in order of creation. Throws on a cycle.
[[nodiscard]] std::vector<NodeId> topological_order(const Graph& graph);

/// The nodes needed to compute `roots`, each after its operands, without passing a value for which `stop` holds.
[[nodiscard]] std::vector<NodeId> cone_of(const Graph& graph, std::span<const ValueId> roots,
                                          const std::function<bool(ValueId)>& stop);

/// The cone of `roots` among the nodes that were added from `first` on. A root may be no id.
[[nodiscard]] std::vector<NodeId> cone_since(const Graph& graph, std::span<const ValueId> roots, NodeId first);

/// For messages: the user's op and module if the node has an origin, or else its own op.
[[nodiscard]] std::string describe(const Graph& graph, NodeId node);

}  // namespace rewrite
