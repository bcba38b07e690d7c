#include "serialize/tosa/tosa.hpp"

#include "ir/op_table.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/text/print.hpp"
#include "serialize/tosa/encoding.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

/// Has each kind of attribute, and each kind of constant that stands for one.
constexpr std::string_view kGraph = R"((x: i8[1,5,5,2], wide: i16[1,2,2,2], raw: u8[3], real: bf16[2,2], unused: bool[])
  conv = tosa.conv2d(x, i8[2,3,3,2]{random 1}, i32[2]{4, -4}, [2,1], [1,0], [1,2], [1,2], -3, 4)
  scaled = tosa.rescale(conv, [1073741824, 7], [38, 40], 0, -7, i8, true)
  pooled = tosa.max_pool2d(tosa.avg_pool2d(scaled, [2,3], [1,1], [1,0], [0,2], -7, 9), [1,2])
  grown = tosa.transpose_conv2d(wide, i8[1,2,2,2]{random 2}, i48[1]{-140737488355328}, [2,1], [-1,0], [1,2])
  cut = tosa.slice(tosa.pad(real, [1,0], [0,2], -1.5), [1,0], [2,3])
  sum = tosa.reduce_sum(conv, 3)
-> tosa.resize(pooled, "bilinear", [4,2,1,1], [-1,0], [1,0]), tosa.rescale(grown, [3], [20], 0, 0, i16),
   tosa.rescale(tosa.rescale(raw, [9], [11], 200, 1, i8), [9], [11], 1, 255, u8),
   tosa.concat([cut, tosa.clamp(cut, -0.5, inf)], 1), tosa.transpose(tosa.tile(real, [1,2]), [1,0]),
   tosa.arithmetic_right_shift(tosa.mul(sum, sum, 5), sum, true), tosa.reshape(f16[1]{2}, []), tosa.maximum(real, real),
   tosa.negate(real), tosa.table(x, i8[256]{random 3}), x, i32[]{7})";

std::string read_error(const Bytes& file) {
  return error_of([&] { (void)read_tosa(file, "m.tosa"); });
}

std::string write_error(const Graph& graph) {
  return error_of([&] { (void)write_tosa(graph); });
}

TEST_CASE("tosa file: a graph reads back as it was written") {
  const Graph graph = graph_of(kGraph);
  const Bytes file = write_tosa(graph);
  CHECK(is_tosa(file));
  const Graph read = read_tosa(file, "m.tosa");
  verify(read);
  CHECK(print_graph(read) == print_graph(graph));
  CHECK(write_tosa(read).text() == file.text());

  const Bytes misaligned = Bytes(" " + std::string(file.text())).slice(1, file.size());
  CHECK(print_graph(read_tosa(misaligned, "m.tosa")) == print_graph(graph));
}

TEST_CASE("tosa file: every TOSA op has an opcode") {
  const OpTable ops;
  for (const OpDef* op : ops.all()) {
    CHECK_MESSAGE((tosa_file::encoding_of(*op) != nullptr) == (op->vocabulary == Vocabulary::Tosa), op->name);
  }
}

TEST_CASE("tosa file: it is version 1.0.0, with i48 in six bytes and equal attributes shared") {
  const Bytes file = write_tosa(graph_of("(x: i32[1]) -> tosa.mul(tosa.mul(x, x), x), i48[2]{-2, 258}"));
  const tosa_file::File& root = *tosa_file::GetFile(file.data());
  CHECK(root.version()->major_number() == 1);
  CHECK(root.version()->minor_number() == 0);
  CHECK(root.version()->patch_number() == 0);
  CHECK_FALSE(root.version()->draft());
  CHECK(root.regions()->Get(0)->blocks()->Get(0)->operators()->size() == 4);
  CHECK(file.text().find(std::string_view("\xFE\xFF\xFF\xFF\xFF\xFF\x02\x01\0\0\0\0", 12)) != std::string_view::npos);
}

TEST_CASE("tosa file: inputs get distinct names") {
  Graph graph;
  for (const char* name : {"x", "x", "", "t.0", "a\nb"}) graph.add_output(graph.add_input(name, Type(DType::I8, {1})));
  const Graph read = read_tosa(write_tosa(graph), "m.tosa");
  REQUIRE(read.inputs().size() == 5);
  CHECK(read.inputs().front().name == "x");
  for (std::size_t i = 0; i < 5; ++i) CHECK(read.value_of(read.outputs()[i]) == read.inputs()[i].value);
}

TEST_CASE("tosa file: what the format can't hold is refused") {
  check_contains(write_error(graph_of("(x: f32[2]) -> neg(x)")), "`neg`, which is no TOSA operator");
  check_contains(write_error(graph_of("(x: i64[2]) -> x")), "no i64 tensors");
  check_contains(write_error(graph_of("(x: i8[0]) -> x")), "shape [0]");
  check_contains(write_error(graph_of("(n: i32[1] = {7}) -> n")), "which the model updates");

  Graph large;
  const Tensor weight = Tensor::allocate(Type(DType::I8, {1 << 20}));
  for (int i = 0; i < 2048; ++i) large.add_output(large.add_constant(weight));
  check_contains(write_error(large), "limited to 2 GiB");
}

TEST_CASE("tosa file: a damaged file gives an error that names it, or a valid graph") {
  check_contains(read_error(Bytes(std::string("TOSA"))), "m.tosa: error: this is not a TOSA file");
  const Bytes file = write_tosa(graph_of(kGraph));
  check_contains(read_error(file.slice(0, file.size() / 2)), "damaged or cut short");

  std::size_t refused = 0;
  for (std::size_t position = 0; position < file.size(); ++position) {
    std::string damaged(file.text());
    damaged[position] = static_cast<char>(damaged[position] ^ (1 << (position / 4 % 8)));
    try {
      verify(read_tosa(Bytes(std::move(damaged)), "m.tosa"));
    } catch (const Error& failure) {
      REQUIRE(failure.diagnostics().front().place == "m.tosa");
      ++refused;
    }
  }
  CHECK(refused > file.size() / 2);
}

}  // namespace
}  // namespace rewrite::testing
