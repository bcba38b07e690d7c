// Finds the few units of a delegate that make its backend fail.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "passes/placement.hpp"

namespace rewrite {

/// Whether the backend fails on a delegate of only these units, which are in topological order.
using Fails = std::function<bool(std::span<const NodeId>)>;

/// `group` fails. Returns some of its units that still do, after a number of trials that grows with its logarithm.
/// Most faults lie in how a vendor's compiler joins neighbours, so the first and the last are the ones to part.
[[nodiscard]] std::vector<NodeId> units_at_fault(const Graph& graph, const Placement& placement,
                                                 std::span<const NodeId> group, const Fails& fails);

}  // namespace rewrite
