// Decides where a graph first gets `observe` ops, before rules remove and join them.
#pragma once

#include <functional>

#include "ir/graph.hpp"

namespace rewrite {

/// Whether the op may be a step of a function that becomes one table.
[[nodiscard]] bool fits_in_table(const OpDef& op);

/// Observes each float operand and result of the selected nodes, except inside a function that becomes one table and
/// where the graph is quantized already. A constant is observed once for each use, and any other value once.
void place_observers(Graph& graph, const OpDef& observe, const std::function<bool(NodeId)>& selects);

}  // namespace rewrite
