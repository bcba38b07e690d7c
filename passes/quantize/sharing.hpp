// Reads from the `observe` ops which values share a grid, and which have a say in it.
#pragma once

#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

struct Observer {
  NodeId node;
  std::size_t group;  ///< observers with one grid have the same; it is below the number of observers
  ValueId measured;   ///< what its grid must hold; no id if those that follow it speak for it
};

/// In topological order.
[[nodiscard]] std::vector<Observer> find_observers(const Graph& graph, const OpDef& observe);

}  // namespace rewrite
