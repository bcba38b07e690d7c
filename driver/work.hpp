// What the report reads off a node, whatever its vocabulary.
#pragma once

#include <optional>

#include "passes/model_work.hpp"

namespace rewrite {

/// Set for a node that quantizes or dequantizes with one scale.
[[nodiscard]] std::optional<double> scale_of(const Graph& graph, NodeId node);

}  // namespace rewrite
