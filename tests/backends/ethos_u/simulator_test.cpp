// Streams that are written by hand, for what Vela doesn't make on request: faults, damage and rare modes.
#include "backends/ethos_u/simulator/simulator.hpp"

#include <numeric>

#include <fmt/format.h>

#include "backends/ethos_u/simulator/listing.hpp"
#include "tests/backends/ethos_u/assembler.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

using ethos_u::npu::Opcode;

constexpr int kToInternalMemory = 0x100;

/// The output as signed bytes, or the kind of failure and its message.
std::string simulated(const Bytes& payload, std::vector<std::int8_t> input = {1, -2, 3, -4}) {
  try {
    const std::vector<Bytes> inputs{Bytes(std::string(input.begin(), input.end()))};
    const Bytes output = ethos_u::Simulator(payload).run(inputs).at(0);
    std::vector<int> values;
    for (const char byte : output.text()) values.push_back(static_cast<std::int8_t>(byte));
    return fmt::format("{}", fmt::join(values, " "));
  } catch (const ethos_u::StreamFault& failure) {
    return "fault: " + failure.message();
  } catch (const ethos_u::UnknownCommand& failure) {
    return "unknown: " + failure.message();
  } catch (const Error& failure) {
    return "error: " + failure.message();
  }
}

std::string simulated(const Assembler& stream, std::vector<std::int8_t> input = {1, -2, 3, -4}) {
  return simulated(stream.payload(), std::move(input));
}

void check_stops(const Assembler& stream, std::string_view kind, std::string_view reason) {
  const std::string outcome = simulated(stream);
  CHECK(outcome.substr(0, outcome.find(':')) == kind);
  check_contains(outcome, reason);
}

/// One slice without compression: `count` weights, of which the first is `first` and the rest are zero.
std::string plain_weights(int count, int first) {
  std::vector<bool> bits;
  const auto put = [&](int value, int width) {
    for (int bit = 0; bit < width; ++bit) bits.push_back((value >> bit & 1) != 0);
  };
  // No runs, the count, plain indices, and a new palette with no entries, of 9 bits.
  for (const auto& [value, width] : {std::pair(6, 3), {count - 1, 15}, {7, 3}, {2, 2}, {0, 10}, {7, 3}})
    put(value, width);
  for (int i = 0; i < count; ++i) put(i > 0 ? 0 : (2 * std::abs(first)) + (first < 0 ? 1 : 0), 9);
  put(7, 3);
  while (bits.size() % 128 != 0) put(1, 1);
  std::string bytes(bits.size() / 8, '\0');
  for (std::size_t i = 0; i < bits.size(); ++i)
    bytes[i / 8] = static_cast<char>(bytes[i / 8] | (bits[i] ? 1 << i % 8 : 0));
  return bytes;
}

/// A U55 takes 8 outputs by 32 inputs, even for a kernel of one weight.
Assembler convolution_with(const std::string& weights) {
  Assembler stream(kEthosU55x128);
  stream.constants = weights;
  stream.set("OFM_BLK_DEPTH_M1", 7).set("WEIGHT_REGION", 0).set("WEIGHT_BASE", 0);
  return stream.set("WEIGHT_LENGTH", std::ssize(weights)).command(Opcode::Convolution);
}

TEST_CASE("simulator: the payload says which chip it is for, and where its tensors lie") {
  const Bytes bytes = Assembler(kEthosU65x256).pool().payload();
  CHECK(ethos_u::is_payload(bytes));
  CHECK_FALSE(ethos_u::is_payload(Bytes(std::string("TOSA"))));
  const ethos_u::Payload payload = ethos_u::read_payload(bytes);
  CHECK(payload.chip.name() == "ethos-u65-256");
  CHECK(payload.scratch_bytes == 64);
  CHECK(payload.outputs.at(0).offset == 16);
  CHECK(payload.outputs.at(0).bytes() == 4);
  CHECK(simulated(Assembler(0x3000'0007)) ==
        "unknown: the simulator doesn't model a chip with the product number 3 and 128 MACs");
  CHECK(simulated(bytes, {1, 2}) == "error: input 0 of the stream has 4 bytes, not 2");
}

TEST_CASE("simulator: a block may lie in the program's named data") {
  Assembler stream(kEthosU55x128);
  stream.constants = "key";
  std::string text(stream.copy(0, 0, 1, 16, 4).payload().text());
  text[text.find("weight_data") + 20] = 1;
  const Bytes bytes(text);
  check_contains(simulated(bytes), "unknown: the simulator doesn't model a block, `weight_data`, that lies outside");
  const ethos_u::Simulator simulator(
      ethos_u::read_payload(bytes, [](std::string_view key) { return Bytes(std::string(key) + "!"); }));
  CHECK(simulator.run(std::vector{Bytes(std::string(4, '\0'))}).at(0).text() == "key!");
}

TEST_CASE("simulator: a payload that is cut short or has any byte changed gives a result or a diagnostic") {
  const std::string whole(convolution_with(plain_weights(256, 3)).payload().text());
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK(simulated(Bytes(whole.substr(0, size))).starts_with("error: "));
  std::size_t faults = 0;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(~damaged[at]);
    faults += simulated(Bytes(damaged)).starts_with("fault: ") ? 1 : 0;
    (void)error_of([&] { (void)ethos_u::disassemble(Bytes(damaged)); });
  }
  CHECK(faults > 20);
}

TEST_CASE("simulator: wrong uses of memory are faults that name the command") {
  for (const std::uint32_t chip : {kEthosU55x128, kEthosU85x128}) {
    CHECK(simulated(Assembler(chip).pool()) == "1 -2 3 -4");
    check_stops(Assembler(chip).pool().set("IFM_BASE0", 1).pool(), "fault", "operation 1 (");
    check_stops(Assembler(chip).set("IFM_BASE0", 64).pool(), "fault", "the IFM covers the bytes from 0x40 to 0x41");
    check_stops(Assembler(chip).set("OFM_BASE0", 62).pool(), "fault",
                "the OFM covers the bytes from 0x3e to 0x42 of the scratch, which ends at 0x40");
    check_stops(Assembler(chip).set("IFM_STRIDE_X", 0xFF'FFFF'FFFF).pool(), "fault",
                "the IFM covers the bytes from -0x1");
    check_stops(Assembler(chip).set("OFM_WIDTH_M1", 2).pool(), "fault",
                "the last: output 0 has a byte that nothing wrote, at 0x13 of the scratch");
    check_stops(Assembler(chip).set("OFM_REGION", 0).pool(), "fault",
                "the OFM lies in the constants, which are read-only");
    check_stops(Assembler(chip).set("IFM_REGION", 5).pool(), "fault", "it uses region 5");
    check_stops(Assembler(chip).set("IFM_PRECISION", 5).pool(), "fault", "the IFM isn't aligned");
    check_stops(Assembler(chip).set("IFM_PRECISION", 0x41).pool(), "fault",
                "it needs IFM_STRIDE_C, which no command has set");
    check_stops(Assembler(chip).copy(1, 0, 1, 56, 16), "fault", "the destination covers the bytes from 0x38 to 0x48");
  }
  CHECK(simulated(Assembler(kEthosU55x128).set("IFM_BASE0", 1).pool()) ==
        "fault: operation 0 (AVERAGE_POOL at 0x00f0): the IFM has a byte that nothing wrote, at 0x4 of the scratch");
  Assembler endless(kEthosU55x128);
  endless.stops = false;
  check_stops(endless.pool(), "fault", "without a STOP");
}

TEST_CASE("simulator: a copy may move unwritten bytes, which stay unwritten") {
  CHECK(simulated(Assembler(kEthosU55x128).copy(1, 0, 1, 16, 16)) == "1 -2 3 -4");
  check_stops(Assembler(kEthosU55x128).pool().copy(1, 32, 1, 16, 16), "fault",
              "output 0 has a byte that nothing wrote");
}

TEST_CASE("simulator: on the U55 an element may overwrite only the one that it is made from") {
  CHECK(simulated(Assembler(kEthosU55x128).pool().set("IFM_BASE0", 16).set("OFM_SCALE", 2).pool()) == "2 -4 6 -8");
  check_stops(Assembler(kEthosU55x128).set("OFM_BASE0", 1).pool(), "fault", "its OFM overwrites its IFM");
  Assembler interleaved(kEthosU55x128);
  interleaved.output.offset = 0;
  interleaved.set("OFM_WIDTH_M1", 1).set("IFM_STRIDE_X", 2).set("OFM_STRIDE_X", 2).set("OFM_BASE0", 1).pool();
  CHECK(simulated(interleaved) == "1 1 3 3");
}

TEST_CASE("simulator: what isn't modelled is told apart from a fault") {
  check_stops(Assembler(kEthosU55x128).word(0x1FF), "unknown", "with the code 0x1ff");
  check_stops(Assembler(kEthosU55x128).command(Opcode::Resize), "unknown", "with the code 0x7");
  check_stops(Assembler(kEthosU85x128).command(Opcode::Elementwise, 50), "unknown", "the parameter 50");
  check_stops(Assembler(kEthosU85x128).word(0x4100).word(0), "unknown", "with the code 0x4100");
  check_stops(Assembler(kEthosU55x128).set("KERNEL_STRIDE", 0x80).pool(), "unknown", "the bits 0x80 of KERNEL_STRIDE");
  check_stops(Assembler(kEthosU55x128).set("ACTIVATION", 3).pool(), "unknown", "the built-in activation function 3");
  check_stops(Assembler(kEthosU65x256).copy(1, 0, 0x201, 16, 4), "unknown", "a strided copy");
  check_stops(Assembler(kEthosU85x128).set("IFM_UPSCALE", 1).pool(), "unknown", "upscaling");
}

TEST_CASE("simulator: a stream beyond the limits is refused before it runs") {
  check_stops(Assembler(kEthosU85x128)
                  .set("OFM_DEPTH_M1", 0xFFFF)
                  .set("OFM_HEIGHT_M1", 0xFFFF)
                  .set("OFM_HEIGHT0_M1", 0xFFFF)
                  .set("IFM_HEIGHT0_M1", 0xFFFF)
                  .pool(),
              "unknown", "more than 33554432 elements in one array");
  check_stops(Assembler(kEthosU85x128).copy(1, 0, 2, 1 << 30, 4), "unknown", "more than 268435456 bytes of scratch");
  check_stops(Assembler(kEthosU85x128)
                  .set("DMA0_SIZE0", 0xFFFF)
                  .set("DMA0_SIZE1", 0xFFFF)
                  .set("DMA0_SRC_STRIDE0", 0)
                  .set("DMA0_SRC_STRIDE1", 0)
                  .set("DMA0_DST_STRIDE0", 0)
                  .set("DMA0_DST_STRIDE1", 0)
                  .copy(0x401, 0, 1, 16, 32),
              "unknown", "steps of work");
  const Bytes twice = Assembler(kEthosU55x128).pool().pool().payload();
  CHECK_THROWS_AS(ethos_u::Simulator(twice, {.operations = 1}), ethos_u::UnknownCommand);
  Assembler roomy(kEthosU55x128);
  roomy.scratch_bytes = UINT32_MAX;
  CHECK(simulated(roomy.pool()) == "1 -2 3 -4");
}

TEST_CASE("simulator: the need for fast scratch is known without a run") {
  Assembler stream(kEthosU65x256);
  stream.copy(1, 0, 2, 1000, 4).set("IFM_REGION", 2).set("IFM_BASE0", 1000).pool();
  CHECK(ethos_u::Simulator(stream.payload()).fast_scratch_bytes() == 1008);
  CHECK(ethos_u::fast_scratch_bytes(ethos_u::read_payload(stream.payload())) == 1008);
  CHECK(simulated(stream) == "1 -2 3 -4");
  CHECK(ethos_u::Simulator(Assembler(kEthosU65x256).pool().payload()).fast_scratch_bytes() == 0);
}

TEST_CASE("simulator: columns past the first tile lie in the second") {
  Assembler stream(kEthosU55x128);
  CHECK(simulated(stream.set("IFM_WIDTH0_M1", 0).set("IFM_BASE0", 3).set("IFM_BASE1", 0).pool()) == "-4 1 -2 3");
}

TEST_CASE("simulator: each way of rounding") {
  const auto quarters = [](std::int64_t mode) {
    return simulated(Assembler(kEthosU85x128).set("OFM_SCALE", mode << 45 | 32LL << 32 | 1 << 30).pool(),
                     {1, 2, -2, -1});
  };
  CHECK(quarters(0) == "1 1 -1 0");
  CHECK(quarters(1) == "0 1 0 0");
  CHECK(quarters(2) == "1 1 0 0");
  CHECK(quarters(3) == "0 1 -1 0");
  CHECK(quarters(4) == "0 0 0 0");
  CHECK(quarters(5) == "0 0 -1 -1");
  const auto halves = [](std::int64_t mode) {
    return simulated(
        Assembler(kEthosU55x128).set("OFM_PRECISION", mode << 14 | 0x101).set("OFM_SCALE", 1LL << 32 | 1).pool(),
        {1, 3, -1, -3});
  };
  CHECK(halves(1) == "0 1 0 -1");
  CHECK(halves(2) == "1 2 0 -1");
}

TEST_CASE("simulator: only the shift applies to a product of 32-bit values") {
  for (const std::uint32_t chip : {kEthosU55x128, kEthosU85x128}) {
    Assembler stream(chip);
    stream.set("IFM_PRECISION", 9).set("IFM2_PRECISION", 9).set("OFM_WIDTH_M1", 0).set("OFM_SCALE", 2LL << 32 | 77);
    stream.output.bytes = 1;
    CHECK(simulated(stream.command(Opcode::Elementwise, 0), {10, 0, 0, 0}) == "25");
  }
}

TEST_CASE("simulator: the U55's max pool can't scale") {
  check_stops(Assembler(kEthosU55x128).set("OFM_SCALE", 3).command(Opcode::Pool, 0), "fault", "a max pool can't scale");
}

TEST_CASE("simulator: a small U55 loses its tables to any other operation") {
  const auto look_up_after_a_pool = [](std::uint32_t chip, std::int64_t table) {
    Assembler stream(chip);
    stream.constants.resize(256);
    std::iota(stream.constants.rbegin(), stream.constants.rend(), static_cast<char>(-127));
    return simulated(stream.copy(0, 0, kToInternalMemory, table, 256).pool().set("ACTIVATION", 16).pool());
  };
  CHECK(look_up_after_a_pool(kEthosU55x128, 22 * 1024) == "-1 2 -3 4");
  check_contains(look_up_after_a_pool(kEthosU55x32, 14 * 1024), "the table has a byte that nothing wrote");
}

TEST_CASE("simulator: the U85 passes values along a chain, and keeps accumulators") {
  constexpr int kChained = 0x8000;
  Assembler chain(kEthosU85x128);
  chain.set("OFM_PRECISION", kChained | 0x101)
      .set("OFM_SCALE", 3)
      .pool()
      .set("OFM_PRECISION", 0x101)
      .set("OFM_SCALE", 1);
  CHECK(simulated(chain.set("IFM2_PRECISION", kChained | 1).command(Opcode::Elementwise, 1)) == "4 -8 12 -16");
  check_stops(chain.command(Opcode::Elementwise, 1), "fault", "the IFM2 is chain buffer 1, which nothing wrote");

  Assembler kept(kEthosU85x128);
  kept.set("OFM_BLK_HEIGHT_M1", 0).set("OFM_BLK_WIDTH_M1", 3).set("OFM_BLK_DEPTH_M1", 7);
  check_stops(Assembler(kept).set("ACC_FORMAT", 0x10).pool(), "fault", "which the last operation didn't leave");
  kept.set("ACC_FORMAT", 0x40).pool().set("ACC_FORMAT", 0x10);
  CHECK(simulated(Assembler(kept).pool()) == "2 -4 6 -8");
  check_stops(kept.set("OFM_BLK_WIDTH_M1", 1).pool(), "fault", "but they hold one block of [1,2,8]");
}

TEST_CASE("simulator: weights must be whole, and as many as the kernel takes") {
  CHECK(simulated(convolution_with(plain_weights(256, -3))) == "-3 6 -9 12");
  check_stops(convolution_with(plain_weights(248, 1)), "fault", "fewer weights than its kernel takes");
  check_stops(convolution_with(plain_weights(264, 1)), "fault", "more weights than its kernel takes");
  check_stops(convolution_with(plain_weights(256, 1).substr(0, 64)), "fault", "they end in the middle of a slice");
  check_stops(convolution_with(std::string(16, '\0')), "fault", "the first slice has no palette");
}

TEST_CASE("simulator: the listing goes on past what it can't decode") {
  Assembler stream(kEthosU55x128);
  stream.copy(1, 0, 2, 32, 16).command(Opcode::WaitForCopies).set("OFM_SCALE", 4LL << 32 | 3).set("ACTIVATION_MIN", 0);
  stream.pool().word(0x1FF).set("ACTIVATION", 4).pool();
  CHECK(ethos_u::disassemble(stream.payload()) == R"(ethos-u55-128: 304 bytes of commands, 0 of constants, 64 of scratch
input 0: [4] of 8 bits at scratch+0x0
output 0: [4] of 8 bits at scratch+0x10
0: DMA at 0x0108
    bytes   16
    from    scratch+0x0
    to      fast scratch+0x20
DMA_WAIT at 0x010c
1: AVERAGE_POOL at 0x011c
    kernel  1x1
    IFM     i8[1,4,1] at scratch+0x0, strides 4,1
    scale   times 3 >> 4, rounded twice
    clamp   0 to 127
    OFM     i8[1,4,1] at scratch+0x10, strides 4,1
error: the simulator doesn't model the command at 0x0120, with the code 0x1ff and the parameter 0
2: AVERAGE_POOL at 0x0128
    error   the simulator doesn't model the built-in activation function 4
STOP at 0x012c
)");
}

}  // namespace
}  // namespace rewrite::testing
