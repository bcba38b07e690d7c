// An output that overwrites an input of its own operation. The simulator reads all before it writes, but a chip works
// block by block, so there an element may safely replace only the one that it is made from.
#pragma once

#include "backends/ethos_u/simulator/operation.hpp"

namespace rewrite::ethos_u::npu {

/// Throws a `StreamFault`. It takes time in proportion to the sizes of the maps.
void check_overlap(const Operation& operation);

}  // namespace rewrite::ethos_u::npu
