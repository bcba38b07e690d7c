// Chooses the axis order in which ops that work in any order are run, so that few transpositions are left.
//
// Lowering wraps each conv in a transposition and its inverse. The ops between two convs form a region; run in the
// convs' order, the transpositions at its edges cancel.
#pragma once

#include <functional>

#include "ir/graph.hpp"
#include "targets/target.hpp"

namespace rewrite {

/// In bytes moved, as the target's costs are, with what it takes to start any op.
[[nodiscard]] inline std::int64_t transposition_cost(Type type) {
  constexpr std::int64_t kLaunchCost = 64;
  return kLaunchCost + type.bytes();
}

using MayStand = std::function<bool(const std::vector<NodeId>&)>;

/// The target's `cost` lines count beside the transpositions. A region changes only if `may_stand` holds for the nodes
/// that this adds.
void choose_layout(Graph& graph, const Target& target, const MayStand& may_stand);

}  // namespace rewrite
