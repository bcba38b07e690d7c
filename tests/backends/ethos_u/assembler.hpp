// Writing small command streams by hand.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "backends/ethos_u/simulator/decode/commands.hpp"

namespace rewrite::testing {

/// Words that configure the driver.
constexpr std::uint32_t kEthosU55x32 = 0x0000'1005;
constexpr std::uint32_t kEthosU55x128 = 0x0000'1807;
constexpr std::uint32_t kEthosU65x256 = 0x1000'3008;
constexpr std::uint32_t kEthosU85x128 = 0x2000'0007;

/// It starts with the registers of a 1 by 1 pool that copies a row of four int8 pixels from its input, at 0 in a
/// scratch of 64 bytes, to its output, at 16.
class Assembler {
 public:
  struct Place {
    std::int64_t offset;
    std::int64_t bytes;
  };

  explicit Assembler(std::uint32_t chip);

  Assembler& set(std::string_view name, std::int64_t value);
  Assembler& command(ethos_u::npu::Opcode opcode, int parameter = 0);
  Assembler& word(std::uint32_t value);
  /// The 1 by 1 pool that sums.
  Assembler& pool();
  /// The regions are values of the DMA's registers.
  Assembler& copy(int source_region, std::int64_t source, int region, std::int64_t address, std::int64_t bytes);

  /// With a STOP after the commands, unless `stops` is false.
  [[nodiscard]] Bytes payload() const;

  std::string constants;
  std::int64_t scratch_bytes = 64;
  Place input{0, 4};
  Place output{16, 4};
  bool stops = true;

 private:
  [[nodiscard]] bool is_u85() const { return chip_ >> 28 == 2; }

  std::uint32_t chip_;
  std::string commands_;
};

}  // namespace rewrite::testing
