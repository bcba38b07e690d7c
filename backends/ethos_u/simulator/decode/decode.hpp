// From a command and the registers that it sees to an operation.
#pragma once

#include "backends/ethos_u/simulator/decode/commands.hpp"
#include "backends/ethos_u/simulator/operation.hpp"

namespace rewrite::ethos_u::npu {

/// For the U65 too.
[[nodiscard]] Operation decode_for_u55(const Command& command, const Registers& registers, const Chip& chip);
[[nodiscard]] Operation decode_for_u85(const Command& command, const Registers& registers, const Chip& chip);

/// The command must be an operation.
[[nodiscard]] inline Operation decode(const Command& command, const Registers& registers, const Chip& chip) {
  return (chip.product == Product::U85 ? decode_for_u85 : decode_for_u55)(command, registers, chip);
}

}  // namespace rewrite::ethos_u::npu
