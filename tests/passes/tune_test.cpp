// Tuning whole networks: the slow ops go, and no result changes.
#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {
namespace {

/// The model's one delegate, after checking that it computes just what the ops do as they were lowered.
Graph tuned(std::string_view model, const std::string& target) {
  Toolchain& tools = Toolchain::shipped();
  Program program = tools.compile(model, target, {.quantize = Scheme::Int8}).program;
  const Program lowered =
      tools.compile(model, target, {.quantize = Scheme::Int8, .last_phase = Phase::Legalize}).program;
  const std::vector<Tensor> inputs = inputs_of(program.main);
  check_close(evaluate(program, inputs), evaluate(lowered, inputs));
  REQUIRE(program.delegates.size() == 1);
  return std::move(program.delegates.front().graph);
}

/// The shape of the first operand of each such op, in running order.
std::vector<Shape> operand_shapes(const Graph& graph, std::string_view op) {
  std::vector<Shape> shapes;
  for (const NodeId node : topological_order(graph)) {
    if (graph.op(node).name == op) shapes.push_back(graph.type(graph.operands(node).front()).shape());
  }
  return shapes;
}

TEST_CASE("tune: a strided first layer reads pairs of pixels, and the target says how they are interleaved") {
  const std::string model = R"((x: f32[1,3,16,16])
    y = aten.conv2d(x, f32[16,3,7,7]{random 1}, stride: [2,2], padding: [3,3])
    -> aten.permute(y, [0,2,3,1]))";
  const Graph by_conv = tuned(model, "ethos-u85");
  CHECK(count_ops(by_conv, "tosa.transpose") == 0);
  CHECK(operand_shapes(by_conv, "tosa.conv2d") == std::vector<Shape>{{1, 3, 32, 8}, {1, 16, 8, 6}});
  const Graph by_transposing = tuned(model, "ethos-u55");
  CHECK(operand_shapes(by_transposing, "tosa.transpose") == std::vector<Shape>{{3, 256}});
  CHECK(operand_shapes(by_transposing, "tosa.conv2d") == std::vector<Shape>{{1, 16, 8, 6}});
  CHECK(operand_shapes(tuned(model, "TOSA-1.0+INT"), "tosa.conv2d") == std::vector<Shape>{{1, 16, 16, 3}});
}

TEST_CASE("tune: channel shuffles between convolutions leave no transpose") {
  const auto unit = [](std::string_view from, std::string_view to, int seed) {
    return fmt::format(R"(
      {1}_new = aten.conv2d(aten.slice.Tensor({0}, 1, 6, 12), f32[6,6,1,1]{{random {2}}})
      {1}_both = aten.view(aten.cat([aten.slice.Tensor({0}, 1, 0, 6), {1}_new], 1), [1,2,6,4,4])
      {1} = aten.reshape(aten.transpose.int({1}_both, 1, 2), [1,12,4,4]))",
                       from, to, seed);
  };
  const std::string model = "(x: f32[1,4,4,5]) a = aten.conv2d(aten.permute(x, [0,3,1,2]), f32[12,5,1,1]{random 1})" +
                            unit("a", "b", 2) + unit("b", "c", 3) + R"(
      d = aten.conv2d(c, f32[12,1,3,3]{random 4}, groups: 12)
      -> aten.permute(aten.conv2d(d, f32[3,12,1,1]{random 5}), [0,2,3,1]))";
  for (const char* target : {"ethos-u55", "ethos-u85"}) {
    const Graph graph = tuned(model, target);
    CHECK(count_ops(graph, "tosa.transpose") == 0);
    // The model's four, and one that picks the half that passes by.
    CHECK(count_ops(graph, "tosa.conv2d") == 5);
  }
}

TEST_CASE("tune: a transposed convolution and a global average become plain convolutions") {
  const Graph graph = tuned(R"((x: f32[1,4,6,6])
    y = aten.conv_transpose2d.input(x, f32[4,16,4,4]{random 1}, stride: [2,2], padding: [1,1])
    z = aten.conv2d(y, f32[16,16,1,1]{random 2})
    -> aten.adaptive_avg_pool2d(aten.relu(z), [1,1]))",
                            "ethos-u55");
  CHECK(count_ops(graph, "tosa.transpose_conv2d") == 0);
  CHECK(count_ops(graph, "tosa.avg_pool2d") == 0);
  CHECK(operand_shapes(graph, "tosa.depthwise_conv2d") == std::vector<Shape>{{1, 12, 12, 16}, {1, 12, 2, 8}});
}

TEST_CASE("tune: tall images are turned only if that saves more than the transposes at the edges cost") {
  const auto model = [](std::string_view ending) {
    return fmt::format(R"((x: f32[1,1,12,5])
      y = aten.conv2d(x, f32[16,1,3,3]{{random 1}}, padding: [1,1])
      z = aten.conv2d(y, f32[16,1,3,3]{{random 2}}, padding: [1,1], groups: 16)
      -> {})",
                       ending);
  };
  const auto image_in = [](const Graph& graph) { return operand_shapes(graph, "tosa.depthwise_conv2d").at(0); };
  const Graph pooled = tuned(model("aten.adaptive_avg_pool2d(z, [1,1])"), "ethos-u85");
  CHECK(image_in(pooled) == Shape{1, 5, 12, 16});
  CHECK(count_ops(pooled, "tosa.transpose") == 1);
  CHECK(image_in(tuned(model("z"), "ethos-u85")) == Shape{1, 12, 5, 16});
}

TEST_CASE("tune: the target's costs decide the axis that a sum runs along") {
  const std::string model = "(x: i32[6,5,4]) -> tosa.reduce_sum(tosa.abs(x), 0)";
  const auto summed_with = [&](std::string_view cost) {
    Toolchain tools;
    const std::string target = tools.add_target(fmt::format(
        R"(target "mine" extends "TOSA-1.0+INT": cost tosa.reduce_sum: 0 if layout[-1] == axis else {})", cost));
    const Program program = tools.compile(model, target).program;
    check_compiled(program, tools.parse(model));
    return operand_shapes(program.delegates.at(0).graph, "tosa.reduce_sum").at(0);
  };
  CHECK(summed_with("x.size") == Shape{6, 5, 4});
  CHECK(summed_with("8 * x.size") == Shape{5, 4, 6});
}

TEST_CASE("tune: work on three channels is done before they are interleaved") {
  const Graph graph = tuned(R"((x: f32[1,3,16,16])
    -> aten.conv2d(aten.sub.Tensor(x, f32[3,16,16]{random 2}), f32[16,3,3,3]{random 1}))",
                            "ethos-u55");
  CHECK(operand_shapes(graph, "tosa.sub") == std::vector<Shape>{{1, 3, 16, 16}});
}

TEST_CASE("tune: an activation that the codes' range already applies leaves no clamp") {
  const std::string model = R"((x: f32[1,4,6,6])
    y = aten.relu(aten.conv2d(x, f32[4,4,1,1]{random 1}))
    z = aten.hardtanh(aten.conv2d(y, f32[4,1,3,3]{random 2}, padding: [1,1], groups: 4), 0, 6)
    -> aten.relu(aten.add.Tensor(aten.conv2d(z, f32[4,4,1,1]{random 3}), x)))";
  for (const char* target : {"ethos-u55", "ethos-u65", "ethos-u85"})
    CHECK(count_ops(tuned(model, target), "tosa.clamp") == 0);
}

}  // namespace
}  // namespace rewrite::testing
