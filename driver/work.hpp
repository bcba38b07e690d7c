// What the report reads off a node, whatever its vocabulary.
#pragma once

#include <optional>

#include "ir/graph.hpp"

namespace rewrite {

/// The multiply-accumulates of a convolution or a matrix product, and 0 for any other op.
[[nodiscard]] double macs_of(const Graph& graph, NodeId node);

/// Set for a node that quantizes or dequantizes with one scale.
[[nodiscard]] std::optional<double> scale_of(const Graph& graph, NodeId node);

}  // namespace rewrite
