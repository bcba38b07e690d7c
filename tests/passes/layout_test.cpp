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
  for (std::uint32_t seed = 0; seed < 100; ++seed) {
    const std::string model = random_model(seed);
    INFO(model);
    for (const std::string& target : {std::string("TOSA-1.0+FP"), picky, std::string("exynos-e9955")})
      check_compiled(tools.compile(model, target).program, tools.parse(model), {.floats = 1e-4});
  }
}

}  // namespace
}  // namespace rewrite::testing
