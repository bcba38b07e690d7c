// Calls the simulator as ExecuTorch's backend calls the chip.
#pragma once

#include "backends/backend.hpp"
#include "backends/ethos_u/payload.hpp"

namespace rewrite {

/// With the blocks that lie in `data`.
[[nodiscard]] ethos_u::Payload read_stream(const Bytes& payload, const NamedDataTable& data);

/// As `Backend::executor`.
[[nodiscard]] Executor stream_executor(const Bytes& payload, const NamedDataTable& data);

/// As `Backend::scratch_after`.
[[nodiscard]] Bytes simulate_call(const DriverCall& call, const Bytes& scratch);

}  // namespace rewrite
