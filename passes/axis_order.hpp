// Which ops work with their axes in any order, and how their arguments follow that order.
#pragma once

#include <functional>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

/// The node's arguments for running it with its axes in `order`. `reordered` is asked for each tensor but a table.
[[nodiscard]] std::vector<Attr> arguments_in_order(const Graph& graph, NodeId node, const Shape& order,
                                                   const std::function<ValueId(ValueId)>& reordered);

/// With leading axes of size 1, as broadcasting adds them.
[[nodiscard]] Type broadcast_to_rank(Type type, int rank);

/// Whether the node, given those arguments, computes its result in that order. An op says so with `Trait::AnyLayout`.
/// For one that doesn't, such as a chip's own, its definition may show it.
[[nodiscard]] bool works_in_order(const Graph& graph, NodeId node, const Shape& order);

}  // namespace rewrite
