// What Vela makes of a graph must compute what the evaluator does, bit for bit. These tests need Vela on PATH.
#include "backends/ethos_u/simulator/listing.hpp"
#include "backends/ethos_u/simulator/simulator.hpp"
#include "backends/ethos_u/vela.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/eval/vectors.hpp"
#include "ir/support/os/parallel.hpp"
#include "serialize/tosa/tosa.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

bool lacks_vela() {
  static const bool kIsMissing = error_of([] { (void)vela_version({}); }) != "no error";
  return kIsMissing;
}

struct TosaModel {
  std::string_view text;
  std::vector<std::string_view> inputs;  ///< the contents of each, as a constant's are written
};

class VelaStream {
 public:
  VelaStream(const TosaModel& model, const std::string& chip, const std::string& memory_mode = "Shared_Sram",
             std::optional<Aim::Goal> goal = {})
      : graph_(graph_of(model.text)),
        payload_(compile_with_vela(write_tosa(graph_), graph_,
                                   {.accelerator = "ethos-" + chip,
                                    .system_config = system_of(chip),
                                    .memory_mode = memory_mode,
                                    .optimise = goal})
                     .payload),
        simulator_(payload_) {
    for (const Type type : graph_.input_types()) {
      inputs_.push_back(tensor_of(fmt::format("{}{{{}}}", to_string(type), model.inputs.at(inputs_.size()))));
    }
  }

  [[nodiscard]] const ethos_u::Simulator& simulator() const { return simulator_; }
  [[nodiscard]] std::string listing() const { return ethos_u::disassemble(payload_); }

  [[nodiscard]] bool is_exact() const {
    std::vector<Bytes> given(inputs_.size());
    std::ranges::transform(inputs_, given.begin(), &Tensor::bytes);
    return std::ranges::equal(simulator_.run(given), evaluate(graph_, inputs_), {}, {}, &Tensor::bytes);
  }

 private:
  static std::string system_of(std::string_view chip) {
    if (chip.starts_with("u55")) return "Ethos_U55_High_End_Embedded";
    return chip.starts_with("u65") ? "Ethos_U65_High_End" : "Ethos_U85_SYS_DRAM_Mid";
  }

  Graph graph_;
  Bytes payload_;
  ethos_u::Simulator simulator_;
  std::vector<Tensor> inputs_;
};

/// Each order of weights, with channels that fill no group, and a kernel that is cut into parts.
const TosaModel kByteNetwork{R"((x: i8[1,24,20,3])
  a = tosa.conv2d(x, i8[21,3,3,3]{random 1 in -127..127}, i32[21]{random 2}, [1,1], [1,1], [1,1], [1,1], -3, 0)
  b = tosa.rescale(a, [1518500250], [40], 0, 5, i8)
  c = tosa.depthwise_conv2d(b, i8[3,9,21,1]{random 3 in -127..127}, i32[21]{random 4}, [1,1], [1,4], [1,4], [1,1], 5, 0)
  d = tosa.rescale(c, [1218500250], [39], 0, -9, i8, true)
  e = tosa.conv2d(d, i8[70,1,1,21]{random 5 in -3..3}, i32[70]{random 6}, [1,1], [0,0], [0,0], [1,1], -9, 0)
  f = tosa.table(tosa.rescale(e, [1118500250], [33], 0, 0, i8), i8[256]{random 7 in -128..127})
  g = tosa.conv2d(f, i8[35,2,2,70]{random 8 in -127..127}, i32[35]{random 9}, [2,1], [0,0], [0,0], [1,2], 0, 0)
  h = tosa.rescale(g, [1318500250], [41], 0, 2, i8)
-> tosa.max_pool2d(h, [2,2], [2,2]), tosa.avg_pool2d(h, [3,3], [1,1], [1,1], [1,1], 2, 2))",
                             {"random 9 in -128..127"}};

const TosaModel kWordNetwork{R"((x: i16[1,6,7,20])
  a = tosa.conv2d(x, i8[19,3,3,20]{random 1 in -127..127}, i48[19]{random 2}, [1,1], [1,1], [1,1])
  b = tosa.rescale(a, [23170], [25], 0, 0, i16)
  c = tosa.depthwise_conv2d(b, i8[3,3,19,1]{random 3 in -127..127}, i48[19]{random 4})
-> tosa.rescale(c, [20000], [22], 0, 0, i16))",
                             {"random 9 in -32768..32767"}};

TEST_CASE("simulator: convolutions and pools on each chip" * doctest::skip(lacks_vela())) {
  for (const std::string chip : {"u55-32", "u55-64", "u55-128", "u55-256", "u65-256", "u65-512", "u85-128", "u85-256",
                                 "u85-512", "u85-1024", "u85-2048"}) {
    INFO(chip);
    const VelaStream stream(kByteNetwork, chip);
    CHECK(stream.simulator().payload().chip.name() == "ethos-" + chip);
    CHECK(stream.is_exact());
    CHECK(VelaStream(kWordNetwork, chip).is_exact());
  }
}

TEST_CASE("simulator: each memory mode, and rolling buffers" * doctest::skip(lacks_vela())) {
  for (const std::string chip : {"u65-512", "u85-256"}) {
    INFO(chip);
    const VelaStream dedicated(kByteNetwork, chip, "Dedicated_Sram_384KB");
    CHECK(dedicated.is_exact());
    CHECK(dedicated.simulator().fast_scratch_bytes() > 0);
    CHECK(dedicated.simulator().fast_scratch_bytes() <= 384 * 1024);
    const VelaStream small(kByteNetwork, chip, "Sram_Only", Aim::Goal::Size);
    CHECK(small.is_exact());
    CHECK(small.simulator().fast_scratch_bytes() == 0);
    check_contains(small.listing(), ", from (");
  }
}

TEST_CASE("simulator: no result depends on threads or on the instruction set" * doctest::skip(lacks_vela())) {
  const VelaStream stream(kByteNetwork, "u55-128");
  std::vector<int> are_exact(8);
  parallel_for(std::ssize(are_exact), [&](std::int64_t run) { are_exact[run] = stream.is_exact() ? 1 : 0; });
  CHECK(std::ranges::count(are_exact, 1) == 8);
  for (const InstructionSet set : available_instruction_sets()) {
    use_instruction_set(set);
    CHECK(stream.is_exact());
  }
}

TEST_CASE("simulator: arithmetic and moves on both families" * doctest::skip(lacks_vela())) {
  const TosaModel model{R"((x: i32[1,3,5,20], y: i32[1,1,5,1], z: i8[1,4,5,6])
    up = tosa.transpose_conv2d(z, i8[7,3,3,6]{random 4 in -127..127}, i32[7]{random 5}, [2,2])
  -> tosa.sub(y, tosa.mul(x, x, 3)), tosa.arithmetic_right_shift(x, y, true), tosa.logical_left_shift(x, y),
     tosa.clz(tosa.abs(x)), tosa.reduce_sum(tosa.maximum(x, y), 3), tosa.transpose(z, [0,3,1,2]), tosa.reverse(z, 2),
     tosa.tile(z, [1,2,3,2]), tosa.rescale(up, [1518500250], [39], 0, 0, i8))",
                        {"random 1 in -30000..30000", "random 2 in 0..9", "random 3 in -128..127"}};
  for (const std::string chip : {"u55-128", "u65-256", "u85-256"}) {
    INFO(chip);
    CHECK(VelaStream(model, chip).is_exact());
  }
}

TEST_CASE("simulator: the U85's fast format, with and without a palette" * doctest::skip(lacks_vela())) {
  for (const std::string_view range : {"-127..127", "-7..7", "-1..1"}) {
    INFO(range);
    const std::string text = fmt::format(R"((x: i8[1,1,1,256])
      -> tosa.conv2d(x, i8[200,1,1,256]{{random 1 in {}}}, i32[200]{{random 2}}))",
                                         range);
    const VelaStream stream({text, {"random 3 in -128..127"}}, "u85-1024", "Sram_Only");
    check_contains(stream.listing(), "in the fast format");
    CHECK(stream.is_exact());
  }
}

TEST_CASE("simulator: what only the U85 can do" * doctest::skip(lacks_vela())) {
  const VelaStream stream({R"((x: i8[2,9,20], y: i8[2,20,5], rows: i32[2,4], w: i16[1,4,5,3], n: i32[40], d: i32[40])
    picked = tosa.gather(x, rows)
    grown = tosa.resize(tosa.reshape(x, [1,2,9,20]), "bilinear", [4,2,4,2], [-1,-1], [1,1])
  -> tosa.matmul(x, y, 3, -4), picked, tosa.argmax(x, 1), grown, tosa.intdiv(n, d),
     tosa.select(tosa.greater(n, d), n, tosa.bitwise_xor(n, d)), tosa.table(w, i16[513]{random 6 in -9999..9999}))",
                           {"random 1 in -128..127", "random 2 in -128..127", "3, 0, 8, 1, 2, 7, 5, 4",
                            "random 3 in -32768..32767", "random 4 in -999..999", "random 5 in 1..9"}},
                          "u85-512");
  for (const char* name : {"MATMUL", "indexed", "ARGMAX", "RESIZE_BILINEAR", "DIV", "CMP_GT", "table"})
    check_contains(stream.listing(), name);
  CHECK(stream.is_exact());
}

}  // namespace
}  // namespace rewrite::testing
