// Reads from the `observe` ops which values share a grid, and which have a say in it.
#pragma once

#include <vector>

#include "passes/quantize/quantize.hpp"

namespace rewrite {

struct Observer {
  NodeId node;
  std::size_t group;  ///< observers with one grid have the same; it is below the number of observers
  ValueId measured;   ///< what its grid must hold; no id if those that follow it speak for it
};

/// In topological order.
[[nodiscard]] std::vector<Observer> find_observers(const Graph& graph, const OpDef& observe);

/// For each group: the width of the layer of highest rank that writes or reads a value on its grid.
[[nodiscard]] std::vector<std::optional<Width>> group_widths(const Graph& graph, const std::vector<Observer>& observers,
                                                             const QuantizerOptions& options);

/// For each group: whether the `wide_layers` of an observer reach it.
[[nodiscard]] std::vector<bool> groups_asked_wide(const Graph& graph, const std::vector<Observer>& observers);

/// For each observer: the dense layers that read it, if an op of another kind reads a value on its grid too.
[[nodiscard]] std::vector<std::vector<NodeId>> dense_readers_beside_others(const Graph& graph,
                                                                           const std::vector<Observer>& observers);

}  // namespace rewrite
