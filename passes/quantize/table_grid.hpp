// Adjusts the grid of a table's input by the error that comes out of the table.
#pragma once

#include "passes/quantize/distribution.hpp"
#include "passes/quantize/grid.hpp"
#include "passes/quantize/tables.hpp"

namespace rewrite {

/// Where a function jumps or is very steep, it matters on which side of a code the values fall. This gives a nearby
/// grid on which the results for the values seen are clearly better, or else `grid`.
[[nodiscard]] Grid fitted_to_tables(const Grid& grid, const Tables& tables, const Distribution& seen);

}  // namespace rewrite
