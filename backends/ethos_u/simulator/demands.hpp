// What an operation asks of the machine, found without running it.
#pragma once

#include <vector>

#include "backends/ethos_u/simulator/operation.hpp"

namespace rewrite::ethos_u::npu {

/// The counts are floating-point numbers, since those of a damaged stream can overflow any integer.
struct Demands {
  std::vector<Block> blocks;  ///< they hold all that it may read or write
  double elements = 0;        ///< of the largest array that the simulator makes for it
  double steps = 0;           ///< each takes about as long as a pass over one element
};

[[nodiscard]] Demands demands_of(const Operation& operation);

}  // namespace rewrite::ethos_u::npu
