#include "backends/ethos_u/simulator/decode/commands.hpp"

#include <cstring>

namespace rewrite::ethos_u::npu {
namespace {

enum class Chips : std::uint8_t { All, OnlyU85 };
constexpr int kAnyParameter = -1;

struct CommandInfo {
  Opcode opcode;
  int parameter;
  std::string_view name;
  Chips chips = Chips::All;
};

constexpr auto kCommands = std::to_array<CommandInfo>({
    {Opcode::Stop, kAnyParameter, "STOP"},
    {Opcode::Interrupt, kAnyParameter, "IRQ"},
    {Opcode::Convolution, 0, "CONV"},
    {Opcode::Convolution, 1, "MATMUL", Chips::OnlyU85},
    {Opcode::Depthwise, 0, "DEPTHWISE"},
    {Opcode::Pool, 0, "MAX_POOL"},
    {Opcode::Pool, 1, "AVERAGE_POOL"},
    {Opcode::Pool, 2, "REDUCE_SUM"},
    {Opcode::Pool, 3, "SUM_POOL", Chips::OnlyU85},
    {Opcode::Pool, 4, "NULL_POOL", Chips::OnlyU85},
    {Opcode::Pool, 5, "MIN_POOL", Chips::OnlyU85},
    {Opcode::Pool, 6, "ARGMAX_X", Chips::OnlyU85},
    {Opcode::Pool, 7, "ARGMAX_Y", Chips::OnlyU85},
    {Opcode::Elementwise, 0, "MUL"},
    {Opcode::Elementwise, 1, "ADD"},
    {Opcode::Elementwise, 2, "SUB"},
    {Opcode::Elementwise, 3, "MIN"},
    {Opcode::Elementwise, 4, "MAX"},
    {Opcode::Elementwise, 5, "LRELU"},
    {Opcode::Elementwise, 6, "ABS"},
    {Opcode::Elementwise, 7, "CLZ"},
    {Opcode::Elementwise, 8, "SHR"},
    {Opcode::Elementwise, 9, "SHL"},
    {Opcode::Elementwise, 10, "LSR", Chips::OnlyU85},
    {Opcode::Elementwise, 11, "DIV", Chips::OnlyU85},
    {Opcode::Elementwise, 16, "CMP_EQ", Chips::OnlyU85},
    {Opcode::Elementwise, 17, "CMP_NE", Chips::OnlyU85},
    {Opcode::Elementwise, 18, "CMP_GE", Chips::OnlyU85},
    {Opcode::Elementwise, 19, "CMP_GT", Chips::OnlyU85},
    {Opcode::Elementwise, 33, "AND", Chips::OnlyU85},
    {Opcode::Elementwise, 34, "OR", Chips::OnlyU85},
    {Opcode::Elementwise, 35, "XOR", Chips::OnlyU85},
    {Opcode::Elementwise, 36, "NOT", Chips::OnlyU85},
    {Opcode::Elementwise, 42, "AND_NOT", Chips::OnlyU85},
    {Opcode::Resize, 0, "RESIZE_BILINEAR", Chips::OnlyU85},
    {Opcode::Resize, 2, "RESIZE_NEAREST", Chips::OnlyU85},
    {Opcode::Copy, 0, "DMA"},
    {Opcode::WaitForCopies, kAnyParameter, "DMA_WAIT"},
    {Opcode::WaitForKernels, kAnyParameter, "KERNEL_WAIT"},
    {Opcode::MaskCounters, kAnyParameter, "PMU_MASK"},
});

static_assert(std::ranges::is_sorted(kRegisters, {}, &RegisterInfo::code));

}  // namespace

std::string Command::describe() const { return fmt::format("{} at {:#06x}", name, offset); }

Command CommandReader::next() {
  constexpr std::uint16_t kHasSecondWord = 0x4000;
  for (;;) {
    const std::size_t offset = offset_;
    const std::uint32_t word = take_word();
    const auto code = static_cast<std::uint16_t>(word);
    const auto parameter = static_cast<int>(word >> 16);
    std::uint64_t value = parameter;
    if ((code & kHasSecondWord) != 0) value = value << 32 | take_word();

    const auto place = [&] { return fmt::format("the command at {:#06x}", offset); };
    if (blaming(place, [&] { return set_register(code, value); })) continue;
    const auto found = std::ranges::find_if(kCommands, [&](const CommandInfo& info) {
      return static_cast<std::uint16_t>(info.opcode) == code && (is_u85_ || info.chips == Chips::All) &&
             (info.parameter == kAnyParameter || info.parameter == parameter);
    });
    if (found == kCommands.end())
      throw unknown("{}, with the code {:#x} and the parameter {}", place(), code, parameter);
    return {offset, found->opcode, parameter, found->name};
  }
}

std::uint32_t CommandReader::take_word() {
  std::uint32_t word = 0;
  if (rest_.size() < sizeof word) throw fault("the commands end at {:#06x} without a STOP", offset_);
  std::memcpy(&word, rest_.data(), sizeof word);
  rest_.remove_prefix(sizeof word);
  offset_ += sizeof word;
  return word;
}

bool CommandReader::set_register(std::uint16_t code, std::uint64_t value) {
  for (const RegisterInfo& info : std::ranges::equal_range(kRegisters, code, {}, &RegisterInfo::code)) {
    const std::uint64_t known_bits = is_u85_ ? info.u85_bits : info.u55_bits;
    if (known_bits == 0) continue;
    registers_.set(&info - kRegisters.data(), static_cast<std::int64_t>(value & known_bits));
    if ((value & ~known_bits) != 0) throw unknown("the bits {:#x} of {}", value & ~known_bits, info.name);
    return true;
  }
  return false;
}

}  // namespace rewrite::ethos_u::npu
