#include "tests/backends/ethos_u/assembler.hpp"

#include "ir/support/checked.hpp"

namespace rewrite::testing {
namespace {

std::string stream_words(std::initializer_list<std::int64_t> words) {
  std::string bytes;
  for (const std::int64_t word : words) {
    for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(word >> shift);
  }
  return bytes;
}

std::string stream_block(std::string name, std::string content) {
  name.resize(16);
  const std::string header = name + stream_words({std::ssize(content), 0, 0, 0});
  content.resize(aligned(content.size(), 16));
  return header + content;
}

std::string stream_port(Assembler::Place place) {
  return stream_words({1, 1, 1, 1, 1, 1, place.bytes, 1, place.offset, 1});
}

}  // namespace

Assembler::Assembler(std::uint32_t chip) : chip_(chip) {
  for (const std::string map : {"IFM", "IFM2", "OFM"}) {
    for (const char* zero : {"_ZERO_POINT", "_BASE0", "_HEIGHT0_M1", "_HEIGHT1_M1"}) set(map + zero, 0);
    set(map + "_REGION", 1).set(map + "_PRECISION", 1).set(map + "_WIDTH0_M1", 3);
    set(map + "_STRIDE_X", 1).set(map + "_STRIDE_Y", 4);
  }
  for (const char* zero : {"IFM_PAD_TOP", "IFM_PAD_LEFT", "IFM_PAD_RIGHT", "IFM_PAD_BOTTOM", "IFM_DEPTH_M1",
                           "IFM_UPSCALE", "IFM2_BROADCAST", "OFM_HEIGHT_M1", "OFM_DEPTH_M1", "KERNEL_WIDTH_M1",
                           "KERNEL_HEIGHT_M1", "KERNEL_STRIDE", "ACC_FORMAT", "ACTIVATION"}) {
    set(zero, 0);
  }
  set("OFM_BASE0", 16).set("OFM_WIDTH_M1", 3).set("OFM_PRECISION", 0x101).set("OFM_SCALE", 1);
  set("ACTIVATION_MIN", -128).set("ACTIVATION_MAX", 127);
  if (is_u85()) set("IFM_BROADCAST", 0).set("IFM_SCALE", 1).set("IFM2_SCALE", 1);
}

Assembler& Assembler::set(std::string_view name, std::int64_t value) {
  const auto* const found = std::ranges::find(ethos_u::npu::kRegisters, name, &ethos_u::npu::RegisterInfo::name);
  if (found == ethos_u::npu::kRegisters.end()) throw error("there is no register {}", name);
  const std::int64_t code = found->code;
  commands_ += code < 0x4000 ? stream_words({code | value << 16}) : stream_words({code | value >> 32 << 16, value});
  return *this;
}

Assembler& Assembler::command(ethos_u::npu::Opcode opcode, int parameter) {
  return word(static_cast<std::uint32_t>(opcode) | parameter << 16);
}

Assembler& Assembler::word(std::uint32_t value) {
  commands_ += stream_words({value});
  return *this;
}

Assembler& Assembler::pool() { return command(ethos_u::npu::Opcode::Pool, is_u85() ? 3 : 1); }

Assembler& Assembler::copy(int source_region, std::int64_t source, int region, std::int64_t address,
                           std::int64_t bytes) {
  set("DMA0_SRC_REGION", source_region).set("DMA0_SRC", source).set("DMA0_DST_REGION", region).set("DMA0_DST", address);
  return set("DMA0_LEN", bytes).command(ethos_u::npu::Opcode::Copy);
}

Bytes Assembler::payload() const {
  const std::string commands = stops ? commands_ + stream_words({0}) : commands_;
  const std::string header = "COP1" + stream_words({1, chip_, 0, 5, 2 | std::ssize(commands) / 4 << 16});
  return Bytes(stream_block("vela_bin_stream", "") + stream_block("cmd_data", header + commands) +
               stream_block("weight_data", constants) + stream_block("scratch_size", stream_words({scratch_bytes})) +
               stream_block("inputs", stream_port(input)) + stream_block("outputs", stream_port(output)) +
               stream_block("vela_end_stream", ""));
}

}  // namespace rewrite::testing
