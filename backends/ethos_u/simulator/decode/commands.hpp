// Reading a stream's words as commands.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "backends/ethos_u/payload.hpp"
#include "backends/ethos_u/simulator/decode/registers.hpp"

namespace rewrite::ethos_u::npu {

enum class Opcode : std::uint8_t {
  Stop = 0,
  Interrupt = 1,
  Convolution = 2,
  Depthwise = 3,
  Pool = 5,
  Elementwise = 6,
  Resize = 7,
  Copy = 16,
  WaitForCopies = 17,
  WaitForKernels = 18,
  MaskCounters = 19,
};

/// One that does more than set a register.
struct Command {
  std::size_t offset = 0;  ///< in bytes from the first command
  Opcode opcode = Opcode::Stop;
  int parameter = 0;
  std::string_view name;

  /// The others change nothing when each operation ends before the next starts.
  [[nodiscard]] bool is_operation() const { return opcode >= Opcode::Convolution && opcode <= Opcode::Copy; }
  /// As `CONV at 0x01a4`.
  [[nodiscard]] std::string describe() const;
};

class CommandReader {
 public:
  /// The payload must outlive it.
  explicit CommandReader(const Payload& payload)
      : rest_(payload.commands.text()), is_u85_(payload.chip.product == Product::U85) {}

  /// Sets the registers that come before it. After an `UnknownCommand`, reading can go on.
  [[nodiscard]] Command next();
  [[nodiscard]] const Registers& registers() const { return registers_; }

 private:
  std::uint32_t take_word();
  /// Whether the chip has such a register.
  bool set_register(std::uint16_t code, std::uint64_t value);

  std::string_view rest_;
  bool is_u85_;
  std::size_t offset_ = 0;
  Registers registers_;
};

}  // namespace rewrite::ethos_u::npu
