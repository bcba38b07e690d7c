// A command stream as text.
#pragma once

#include <string>

#include "backends/ethos_u/payload.hpp"

namespace rewrite::ethos_u {

/// The chip, the inputs and outputs, and each operation with what it takes from the registers. A command that can't be
/// decoded is listed with the reason, so only a damaged container throws.
[[nodiscard]] std::string disassemble(const Payload& payload);
[[nodiscard]] inline std::string disassemble(const Bytes& payload) { return disassemble(read_payload(payload)); }

}  // namespace rewrite::ethos_u
