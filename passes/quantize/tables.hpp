// Fits the grid of a value to the tables that read it.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.hpp"
#include "passes/quantize/grid.hpp"

namespace rewrite {

/// The pointwise functions that are all the users of an observed value.
class Tables {
 public:
  /// Nothing if it has other users. The graph and `seen` must outlive the result.
  [[nodiscard]] static std::optional<Tables> reading(const Graph& graph, ValueId observed, const Distribution& seen);

  /// Where the value may be clipped without changing any result by a noticeable part of a step, as it may before a
  /// sigmoid. A side on which they keep changing has no bound.
  [[nodiscard]] Bounds saturation(const Codes& codes) const;
  /// Where a function jumps, as `round` does, rounding its input may land on the wrong side. This gives the slightly
  /// coarser grid on which that happens least, or `grid` if nothing jumps.
  [[nodiscard]] Grid aligned_with_jumps(const Grid& grid) const;

 private:
  using Values = std::vector<float>;

  Tables(const Graph& graph, ValueId observed, const Distribution& seen, std::vector<ValueId> results);
  /// Each function at these inputs.
  [[nodiscard]] std::vector<Values> at(const Values& inputs) const;

  const Graph* graph_;
  ValueId observed_;
  const Distribution* seen_;
  std::vector<ValueId> results_;
  Values points_;               ///< evenly spaced, from the least value seen to the greatest
  std::vector<Values> curves_;  ///< each function at the points
};

}  // namespace rewrite
