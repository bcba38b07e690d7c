// What ops cost, for rules that say `if cheaper`.
#pragma once

#include <span>

#include "ir/graph.hpp"
#include "patterns/syntax/rule.hpp"

namespace rewrite {

/// By the target's `cycles` line for its op, or else by its bytes and multiplications.
[[nodiscard]] double cost_of(Graph& graph, NodeId node, const Capabilities& target);

/// The nodes that would be left without a use if the `replaced` values lost all theirs, and the `kept` ones gained
/// some. Of the nodes from `first_new` on, only those that are `added` count as users.
[[nodiscard]] std::vector<NodeId> nodes_freed(const Graph& graph, std::span<const ValueId> replaced,
                                              std::span<const ValueId> kept, std::span<const NodeId> added,
                                              NodeId first_new);

}  // namespace rewrite
