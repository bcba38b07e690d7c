// Constant folding: replacing a node whose operands are known by its results.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

/// Whether the value is a `const`, a `fill`, or a cast of a `fill`.
[[nodiscard]] bool is_constant(const Graph& graph, ValueId value);

/// Whether it is a constant behind a few other ops, as a dequantized weight is.
[[nodiscard]] bool is_static(const Graph& graph, ValueId value);

/// Whether it is static and has one value throughout.
[[nodiscard]] bool is_splat(const Graph& graph, ValueId value);

/// The first element of a static tensor.
[[nodiscard]] Attr first_element(const Graph& graph, ValueId value);

/// Adds constants for the node's results and returns them, if its operands are constant and that is worth it.
[[nodiscard]] std::optional<std::vector<ValueId>> try_fold(Graph& graph, NodeId node);

}  // namespace rewrite
