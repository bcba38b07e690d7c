// The order of a graph's branches decides how much is alive at once. The one that frees most by its end should go
// first.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

/// The nodes that `roots` need, each after its operands, which are computed in the order that `operands_of` gives.
[[nodiscard]] std::vector<NodeId> depth_first(const Graph& graph, std::span<const ValueId> roots,
                                              const std::function<std::vector<ValueId>(NodeId)>& operands_of);

/// The same, with the hungriest branch of each node first. That is the best order for a tree, and a guess otherwise.
[[nodiscard]] std::vector<NodeId> hungriest_first(const Graph& graph, std::span<const ValueId> roots);

/// For a compiler that computes the last operand first: swaps those of commutative ops, where that should save memory.
/// Nothing if there is no such op.
[[nodiscard]] std::optional<Graph> with_hungriest_last(Graph graph);

/// Whether it is a widened value of a delegate, which an accelerator doesn't store.
[[nodiscard]] bool is_accumulator(const Graph& graph, ValueId value);

}  // namespace rewrite
