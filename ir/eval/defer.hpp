// Folding that waits. A weight that is only scaled, cast or transposed is computed as it is written to the output, a
// piece at a time, and so never has to be held in memory.
#pragma once

#include <span>

#include "ir/graph.hpp"

namespace rewrite {

/// The node's one result, with deferred bytes; or no tensor, if it is small or its op can't be run a piece at a time.
[[nodiscard]] Tensor defer_node(const Graph& graph, NodeId node, std::span<const Tensor> operands);

}  // namespace rewrite
