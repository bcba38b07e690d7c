// Finds and evaluates the tables that read a value.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.hpp"
#include "passes/quantize/grid.hpp"

namespace rewrite {

/// The pointwise functions that are all the users of an observed value.
class Tables {
 public:
  using Values = std::vector<float>;

  /// Nothing if it has other users. The graph must outlive the result.
  [[nodiscard]] static std::optional<Tables> reading(const Graph& graph, ValueId observed, const Distribution& seen);

  /// Where the value may be clipped without changing any result by a noticeable part of a step, as it may before a
  /// sigmoid. A side on which they keep changing has no bound.
  [[nodiscard]] Bounds saturation(const Codes& codes) const;
  /// Whether one of them jumps, as `round` does.
  [[nodiscard]] bool jump() const;
  /// Each function at these inputs.
  [[nodiscard]] std::vector<Values> at(const Values& inputs) const;

 private:
  Tables(const Graph& graph, ValueId observed, const Distribution& seen, std::vector<ValueId> results);

  const Graph* graph_;
  ValueId observed_;
  std::vector<ValueId> results_;
  Values points_;               ///< evenly spaced, from the least value seen to the greatest
  std::vector<Values> curves_;  ///< each function at the points
};

}  // namespace rewrite
