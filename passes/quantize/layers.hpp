// Which layer of the user's model each rounding belongs to.
#pragma once

#include <vector>

#include "passes/quantize/quantize.hpp"

namespace rewrite {

/// The node that makes the value, or the one before it if that is an activation with no rounding between them.
[[nodiscard]] NodeId fused_writer(const Graph& graph, ValueId value, const std::function<bool(ValueId)>& is_rounded);

/// Fills in `Rounding::layer` where it is not known yet, and leaves those that an output needs, in topological order.
void assign_layers(const Graph& graph, const IdMap<ValueId, OriginId>& input_layers, std::vector<Rounding>& roundings);

/// Takes out of both the roundings of what lies on the same grid already.
void drop_idle_roundings(Graph& graph, std::vector<Rounding>& roundings);

}  // namespace rewrite
