// Finds the inputs beyond which a table's result no longer changes, as that of a sigmoid doesn't.
#pragma once

#include <optional>

#include "ir/graph.hpp"
#include "passes/quantize/grid.hpp"

namespace rewrite {

/// If only tables read the observed value, gives the bounds that it may be clipped to without changing their results
/// by a noticeable part of a step. A side on which they keep changing within `seen` has no bound.
[[nodiscard]] std::optional<Bounds> saturation_bounds(const Graph& graph, ValueId observed, const Distribution& seen,
                                                      const Codes& codes);

}  // namespace rewrite
