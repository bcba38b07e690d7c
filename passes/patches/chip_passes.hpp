// A delegate's graph as the chip runs it: passes that each write one tensor. The module `patches.storage` says which.
#pragma once

#include <vector>

#include "patterns/driver.hpp"

namespace rewrite {

struct ChipPass {
  /// The op that leads it and those that are fused with it, in running order. An input has none.
  std::vector<NodeId> nodes;
  ValueId result;
  std::vector<std::size_t> sources;  ///< the passes whose results it reads
  std::size_t last_reader = 0;       ///< past the last pass, for an output
  std::size_t readers = 0;
  std::int64_t bytes = 0;       ///< of its result, as stored
  std::int64_t copy_bytes = 0;  ///< of a copy of that
  std::int64_t weight_bytes = 0;
  double cycles = 0;
  double fetch_cycles = 0;  ///< for its weights
  /// The rows of its source that it holds in a cascade, or 0 if it can't be in one.
  std::int64_t rows_in_cascade = 0;
  bool is_elementwise = false;  ///< if so, its result may take the place of a source
};

/// In a running order, with the inputs first.
[[nodiscard]] std::vector<ChipPass> chip_passes_of(Graph& graph, const Engine& engine);

}  // namespace rewrite
