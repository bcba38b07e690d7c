// Running one operation, from its start to its end.
#pragma once

#include <array>
#include <optional>

#include "backends/ethos_u/simulator/execute/grid.hpp"
#include "backends/ethos_u/simulator/execute/memory.hpp"
#include "backends/ethos_u/simulator/operation.hpp"

namespace rewrite::ethos_u::npu {

class KernelCache;

/// All that lasts from one operation to the next.
struct Machine {
  struct ChainBuffer {
    ElementType type;
    Values values;
  };

  Memory memory;
  KernelCache& kernels;
  std::array<std::optional<ChainBuffer>, 8> chain;
  std::optional<Values> accumulators;
};

void execute(const Convolution& op, Machine& machine);
void execute(const Pool& op, Machine& machine);
void execute(const Elementwise& op, Machine& machine);
void execute(const Resize& op, Machine& machine);
void execute(const Copy& op, Machine& machine);

}  // namespace rewrite::ethos_u::npu
