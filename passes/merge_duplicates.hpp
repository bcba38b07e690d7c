// Common subexpressions: nodes with the same op, arguments and operands become one, and so do equal constants.
#pragma once

#include <cstddef>
#include <functional>

#include "ir/graph.hpp"

namespace rewrite {

/// Leaves alone the nodes for which `spare` holds. Returns how many went.
std::size_t merge_duplicates(Graph& graph, const std::function<bool(NodeId)>& spare = {});

}  // namespace rewrite
