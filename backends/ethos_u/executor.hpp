// Calls the simulator as ExecuTorch's backend calls the chip.
#pragma once

#include "backends/backend.hpp"

namespace rewrite {

/// As `Backend::executor`.
[[nodiscard]] Executor stream_executor(const Bytes& payload);

}  // namespace rewrite
