// Moving feature maps between their places and grids of values.
#pragma once

#include <span>

#include "backends/ethos_u/simulator/execute/machine.hpp"

namespace rewrite::ethos_u::npu {

/// Some rows and columns of a map in memory, less its zero point. `kPadding` in either list gives `padding`. Each pixel
/// has room for `depth` channels. The values must fit `T`, which is a signed type of 16, 32 or 64 bits.
template <typename T>
[[nodiscard]] Grid<T> gather(Memory& memory, const FeatureMap& map, std::span<const std::int64_t> rows,
                             std::span<const std::int64_t> columns, std::int64_t depth, T padding = 0);

/// All of a map, less its zero point.
[[nodiscard]] Values load(Machine& machine, const FeatureMap& map);

/// Keeps the low bits of each value.
void store(Machine& machine, const FeatureMap& map, Values values);

}  // namespace rewrite::ethos_u::npu
