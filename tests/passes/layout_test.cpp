// Layout: few transpositions are left, and no result changes.
#include <array>
#include <random>

#include "ir/eval/evaluate.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {
namespace {

constexpr std::string_view kResidualBlock = R"((x: f32[1,4,6,5])
  stem = aten.relu(aten.conv2d(x, f32[8,4,3,3]{random 1 in -0.3..0.3}, f32[8]{random 2}, padding: [1,1]))
  deep = aten.conv2d(stem, f32[8,1,3,3]{random 3 in -0.3..0.3}, padding: [1,1], groups: 8)
  squeezed = aten.relu(aten.conv2d(aten.adaptive_avg_pool2d(deep, [1,1]), f32[3,8,1,1]{random 4 in -0.3..0.3}))
  gate = aten.sigmoid(aten.conv2d(squeezed, f32[8,3,1,1]{random 5}))
  joined = aten.add.Tensor(aten.mul.Tensor(deep, gate), stem)
  wide = aten.cat([joined, aten.mul.Tensor(stem, f32[8,1,1]{random 6})], 1)
  -> aten.max_pool2d(aten.slice.Tensor(wide, 1, 2, 14), [2,2]))";

TEST_CASE("layout: a residual network with squeeze-and-excite is transposed only at its edges") {
  Toolchain& tools = Toolchain::shipped();
  const Program floats = tools.compile(kResidualBlock, "TOSA-1.0+FP").program;
  check_compiled(floats, tools.parse(kResidualBlock), {.floats = 1e-5});
  const Program integers =
      tools.compile(kResidualBlock, "ethos-u55", {.quantize = Scheme::Int8, .last_phase = Phase::Cleanup}).program;
  const Program not_laid_out =
      tools.compile(kResidualBlock, "ethos-u55", {.quantize = Scheme::Int8, .last_phase = Phase::Legalize}).program;
  CHECK(count_ops(not_laid_out.delegates.at(0).graph, "tosa.transpose") > 2);
  check_close(evaluate(integers, inputs_of(integers.main)), evaluate(not_laid_out, inputs_of(integers.main)));

  for (const Program* program : {&floats, &integers}) {
    REQUIRE(program->delegates.size() == 1);
    const std::string ops = ops_of(program->delegates[0].graph);
    INFO(ops);
    CHECK(count_ops(program->delegates[0].graph, "tosa.transpose") == 2);
    CHECK(ops.starts_with("tosa.transpose "));
    CHECK(ops.ends_with(" tosa.transpose"));
  }
}

TEST_CASE("layout: a model that takes and gives channels last is not transposed at all") {
  const std::string model = R"((x: f32[1,6,5,4])
    y = aten.conv2d(aten.permute(x, [0,3,1,2]), f32[3,4,3,3]{random 1})
    -> aten.permute(aten.add.Tensor(aten.tanh(y), y), [0,2,3,1]))";
  const Program program = Toolchain::shipped().compile(model, "TOSA-1.0+FP").program;
  check_compiled(program, Toolchain::shipped().parse(model), {.floats = 1e-5});
  CHECK(count_ops(program.delegates.at(0).graph, "tosa.transpose") == 0);
}

/// Convolves and pools with the channels last.
constexpr std::string_view kChannelsLast = R"(
op last_conv(x: tensor, weight: tensor, bias: tensor?, stride: int[], padding: int[], groups: int, low: number? = none,
             high: number? = none) =
  channels_last(clamp(conv(channels_first(x), weight, bias, stride, padding, padding, [1,1], groups), low, high))
op last_pool(x: tensor, kernel: int[], stride: int[], padding: int[]) =
  channels_last(max_pool(channels_first(x), kernel, stride, padding, padding, [1,1]))
phase lower
rule fused_last_conv:
  clamp(only conv(x, weight, bias, stride, padding, padding, [1,1], groups), low, high)
  => channels_first(last_conv(channels_last(x), weight, bias, stride, padding, groups, low, high))
rule plain_last_conv:
  conv(x, weight, bias, stride, padding, padding, [1,1], groups)
  => channels_first(last_conv(channels_last(x), weight, bias, stride, padding, groups))
rule plain_last_pool:
  max_pool(x, kernel, stride, padding, padding, [1,1])
  => channels_first(last_pool(channels_last(x), kernel, stride, padding))
)";

/// All its other ops are core ops.
const std::string kCoreChip = std::string(kChannelsLast) + R"(
target "core-chip":
  vocabulary core
  accepts last_conv, last_pool, permute, view, add, sub, mul, clamp, sigmoid, tanh, mean, amax, softmax, linear
  accepts slice, concat, pad, quantize, dequantize, dequantize_channels)";

/// It has no core op at all, and none of its own says that it is pointwise.
const std::string kOwnChip = std::string(kChannelsLast) + R"(
op own_transpose(x: tensor, order: int[]) = permute(x, order)
op own_reshape(x: tensor, shape: int[]) = view(x, shape)
op own_binary(a: tensor, b: tensor, adds: bool) = a + b if adds else a * b
op own_sigmoid(x: tensor) = sigmoid(x)
op own_mean(x: tensor, along: axes) = mean(x, along)
op own_join(xs: tensor[], along: axis) = concat(xs, along)
op own_cut(x: tensor, along: axis, start: int, stop: int) = slice(x, along, start, stop)
op own_dense(x: tensor, weight: tensor, bias: tensor?) = linear(x, weight, bias)
/// These two depend on the order of the axes, though nothing in their signatures says so.
op own_tanh(x: tensor) = tanh(x) if x.shape[1] != 7 else x
op own_reverse(x: tensor, along: int) = reverse(x, along)
phase lower
rule to_transpose: permute(x, order) => own_transpose(x, order)
rule to_reshape: view(x, shape) => own_reshape(x, shape)
rule to_add: add(a, b) => own_binary(a, b, true)
rule to_mul: mul(a, b) => own_binary(a, b, false)
rule to_sigmoid: sigmoid(x) => own_sigmoid(x)
rule to_mean: mean(x, along) => own_mean(x, along)
rule to_join: concat(xs, along) => own_join(xs, along)
rule to_cut: slice(x, along, start, stop) => own_cut(x, along, start, stop)
rule to_dense: linear(x, weight, bias) => own_dense(x, weight, bias)
rule to_tanh: tanh(x) if x.shape[1] != 7 => own_tanh(x)
rule to_reverse: reverse(x, along) => own_reverse(x, along)
target "own-chip":
  vocabulary core
  accepts last_conv, last_pool, own_transpose, own_reshape, own_binary, own_sigmoid, own_mean, own_join, own_cut
  accepts own_dense, own_tanh, own_reverse)";

/// Compiles the model whole, and checks its results.
std::size_t transpositions_left(const std::string& descriptor, std::string_view model) {
  Toolchain tools;
  const Program program = tools.compile(model, tools.add_target(descriptor)).program;
  check_compiled(program, tools.parse(model), {.floats = 1e-5});
  REQUIRE(program.delegates.size() == 1);
  CHECK(count_ops(program.main, "delegate") + count_ops(program.main, "view") ==
        static_cast<std::size_t>(std::ranges::count(ops_of(program.main), ' ') + 1));
  const Graph& graph = program.delegates[0].graph;
  return count_ops(graph, "permute") + count_ops(graph, "own_transpose");
}

TEST_CASE("layout: a chip without TOSA transposes only at the edges, whether it takes core ops or its own") {
  const std::vector<std::pair<std::string_view, std::size_t>> models{{kResidualBlock, 2},
                                                                     {R"((x: f32[1,3,6,5])
          wide = aten.relu6(aten.conv2d(x, f32[8,3,1,1]{random 1}))
          deep = aten.relu6(aten.conv2d(wide, f32[8,1,3,3]{random 2}, padding: [1,1], groups: 8))
          joined = add(aten.conv2d(deep, f32[3,8,1,1]{random 3 in -0.1..0.1}), x)
          pooled = aten.adaptive_avg_pool2d(aten.conv2d(joined, f32[4,3,1,1]{random 4}), [1,1])
          -> aten.linear(view(pooled, [1,4]), f32[2,4]{random 5}))",
                                                                      1},
                                                                     {R"((x: f32[2,3,9])
          first = aten.sigmoid(aten.conv1d(x, f32[4,3,3]{random 1}))
          second = add(aten.conv1d(first, f32[4,4,3]{random 2}, padding: [1]), first)
          -> aten.conv1d(second, f32[2,4,1]{random 3}))",
                                                                      2},
                                                                     {R"((x: f32[1,6,5,4])
          y = aten.conv2d(aten.permute(x, [0,3,1,2]), f32[3,4,3,3]{random 1})
          -> aten.permute(add(sigmoid(y), y), [0,2,3,1]))",
                                                                      0}};
  for (const auto& entry : models) {
    INFO(entry.first);
    CHECK(transpositions_left(kCoreChip, entry.first) == entry.second);
    CHECK(transpositions_left(kOwnChip, entry.first) == entry.second);
  }
}

TEST_CASE("layout: composite ops, broadcast inputs and a flattened layer keep no permutes on a chip of core ops") {
  CHECK(transpositions_left(kCoreChip, R"((x: f32[1,3,4,5], gain: f32[6,1,1])
    y = mul(softmax(aten.conv2d(x, f32[6,3,1,1]{random 1}), 1), gain)
    -> linear(view(aten.conv2d(y, f32[2,6,1,1]{random 2}), [1,40]), f32[3,40]{random 3}))") == 1);
}

TEST_CASE("layout: a quantized model keeps no more permutes than a float one") {
  Toolchain tools;
  const Program program =
      tools.compile(kResidualBlock, tools.add_target(kCoreChip), {.quantize = Scheme::Int8}).program;
  REQUIRE(program.delegates.size() == 1);
  CHECK(count_ops(program.delegates[0].graph, "permute") == 2);
}

TEST_CASE("layout: an op of the chip's own stays in its order if its definition depends on that") {
  for (const std::string_view step : {"tanh(y)", "reverse(y, 1)"}) {
    CHECK(transpositions_left(kOwnChip, fmt::format(R"((x: f32[1,3,7,5])
      y = aten.conv2d(x, f32[4,3,1,1]{{random 1}})
      -> aten.conv2d({}, f32[2,4,1,1]{{random 2}}))",
                                                    step)) == 4);
  }
}

/// Every value is f32[3,3,3,3], so any op can read any other, and a wrong axis order still type-checks.
std::string random_model(std::uint32_t seed) {
  constexpr std::array<std::string_view, 16> kSteps{
      "aten.conv2d({0}, f32[3,3,3,3]{{random {3} in -0.2..0.2}}, padding: [1,1])",
      "aten.max_pool2d({0}, [3,3], [1,1], [1,1])",
      "permute({0}, [0,2,3,1])",
      "permute({0}, [0,3,1,2])",
      "permute({0}, [1,0,3,2])",
      "add({0}, {1})",
      "mul(tanh({0}), {1})",
      "sub({0}, f32[3,1,3]{{random {3}}})",
      "sub({0}, amax({1}, [{2}]))",
      "where(greater({0}, f32[]{{100}}), {1}, {0})",
      "reverse({0}, {2})",
      "concat([slice({0}, {2}, 1, 3), slice({1}, {2}, 0, 1)], {2})",
      "pad(slice({0}, 1, 0, 2), [0,1,0,0], [0,0,0,0], 0.5)",
      "repeat(mean({0}, [2]), [1,1,3,1])",
      "view(permute(view({0}, [9,9]), [1,0]), [3,3,3,3])",
      "sin({0})",
  };
  constexpr std::uint32_t kValues = 16;
  std::mt19937 random(seed);
  const auto recent = [&](std::uint32_t count) {
    return fmt::format("v{}", count - 1 - (random() % std::min(count, 4U)));
  };
  std::string text = "(v0: f32[3,3,3,3], v1: f32[3,3,3,3])\n";
  for (std::uint32_t i = 2; i < kValues; ++i) {
    const std::array operands{recent(i), recent(i)};
    const std::uint32_t axis = random() % 4;
    const std::string_view step = kSteps[random() % kSteps.size()];
    text += fmt::format("v{} = {}\n", i, fmt::format(fmt::runtime(step), operands[0], operands[1], axis, i));
  }
  return text + fmt::format("-> v{}, v{}, v{}", kValues - 1, kValues - 2, random() % kValues);
}

TEST_CASE("layout: random graphs keep their results, also with host ops among them and layouts that are refused") {
  Toolchain tools;
  const std::string picky = tools.add_target(R"(target "picky" extends "TOSA-1.0+FP":
    limit tosa.sin: false "no sine"
    limit tosa.reverse, tosa.concat: axis != 3 "not along the last axis")");
  Toolchain others;
  const std::string core_chip = tools.add_target(kCoreChip);
  const std::string own_chip = others.add_target(kOwnChip);
  for (std::uint32_t seed = 0; seed < 100; ++seed) {
    const std::string model = random_model(seed);
    INFO(model);
    for (const std::string& target : {std::string("TOSA-1.0+FP"), picky, std::string("exynos-e9955"), core_chip})
      check_compiled(tools.compile(model, target).program, tools.parse(model), {.floats = 1e-4});
    check_compiled(others.compile(model, own_chip).program, others.parse(model), {.floats = 1e-4});
  }
}

}  // namespace
}  // namespace rewrite::testing
