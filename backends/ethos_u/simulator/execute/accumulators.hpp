// From the sums of a convolution or a pool to its output.
#pragma once

#include "backends/ethos_u/simulator/execute/machine.hpp"

namespace rewrite::ethos_u::npu {

/// How new values join those that the accumulators start from.
enum class Joining : std::uint8_t { Sum, Max, Min };

void accumulate(Values sums, Joining joining, const Accumulation& accumulation, const Output& output, Machine& machine);

}  // namespace rewrite::ethos_u::npu
