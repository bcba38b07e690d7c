// Calls the simulator as ExecuTorch's backend calls the chip.
#pragma once

#include "backends/backend.hpp"
#include "backends/ethos_u/payload.hpp"

namespace rewrite {

/// With the blocks that lie in `data`.
[[nodiscard]] ethos_u::Payload read_stream(const Bytes& payload, const NamedDataTable& data);

/// As `Backend::executor`.
[[nodiscard]] Executor stream_executor(const Bytes& payload, const NamedDataTable& data);

/// What the scratch holds after the driver has been given it. The call's offsets and its size of the scratch don't
/// count.
[[nodiscard]] Bytes scratch_after(const DriverCall& call, const Bytes& scratch);

}  // namespace rewrite
