// Sums with no scales between their `dequantize` ops and their `quantize` become one delegate, however long they are.
#include "ir/order.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {
namespace {

/// `y0` and `y1` are dequantized inputs. Each further value is `step`, in which {0} is the value before it, {1} is the
/// one before that, and {2} is its number. The last is quantized with these arguments.
std::string chain_of_steps(int count, std::string_view step, std::string_view quantization) {
  std::string text = "(a: i8[8,16], b: i8[8,16]) y0 = dequantize(a, 0.03, 5) y1 = dequantize(b, 0.02, -9)";
  for (int i = 2; i < count + 2; ++i) {
    text += fmt::format("\ny{} = {}", i,
                        fmt::format(fmt::runtime(step), fmt::format("y{}", i - 1), fmt::format("y{}", i - 2), i));
  }
  return fmt::format("{}\n-> quantize(y{}, {})", text, count + 1, quantization);
}

/// Checks that all of it is delegated, is within a step of the model, and takes at most so many ops.
void check_one_small_delegate(const std::string& model, std::size_t most_ops) {
  Toolchain& tools = Toolchain::shipped();
  for (const std::string target : {"TOSA-1.0+INT+int16", "ethos-u55"}) {
    INFO(target);
    const Compiled compiled = tools.compile(model, target);
    CHECK(compiled.host_ops.empty());
    REQUIRE(compiled.program.delegates.size() == 1);
    CHECK(topological_order(compiled.program.delegates.front().graph).size() <= most_ops);
    check_compiled(compiled.program, tools.parse(model), {.steps = 1});
  }
}

TEST_CASE("long sums: a chain of adds is one delegate that grows in proportion") {
  for (const int count : {8, 50, 600}) {
    INFO(count);
    const std::string quantization = fmt::format("{}, 3, -128, 127, i8", 0.03 * count);
    check_one_small_delegate(chain_of_steps(count, "add({0}, dequantize(a, 0.02{2}, 1))", quantization), 4 * count);
    check_one_small_delegate(chain_of_steps(count, "add({0}, f32[16]{{random {2}}})", "0.3, 3, -128, 127, i8"),
                             4 * count);
  }
}

TEST_CASE("long sums: terms that cancel leave a result with a fine scale exact") {
  check_one_small_delegate(chain_of_steps(50, "sub(dequantize(a, 0.02{2}, 1), {0})", "0.025, 3, -128, 127, i8"), 200);
}

TEST_CASE("long sums: a value that is added along many paths is widened once") {
  check_one_small_delegate(chain_of_steps(50, "add({0}, {1})", "8e8, 3, -128, 127, i8"), 10);
}

TEST_CASE("long sums: the errors of their terms' tables may not add up to more than the result hides") {
  const auto of_tables = [](std::string_view quantization) {
    return chain_of_steps(50, "sub(tanh(dequantize(a, 0.02{2}, 1)), {0})", quantization);
  };
  check_one_small_delegate(of_tables("0.025, 3, -128, 127, i8"), 500);
  const std::string too_fine = of_tables("1e-4, 0, -32767, 32767, i16");
  CHECK_FALSE(Toolchain::shipped().compile(too_fine, "TOSA-1.0+INT+int16").host_ops.empty());
}

TEST_CASE("long sums: products between them are delegated only while their errors stay within a step") {
  // It oscillates, so its values stay small while their bounds, and so the units that they are counted in, grow.
  const auto recurrence = [](int count) {
    return chain_of_steps(count, "sub(mul({0}, f32[8,1]{{1.9, 1.8, 1.7, 1.91, 1.6, 1.5, 1.83, 1.77}}), {1})",
                          "0.05, 3, -128, 127, i8");
  };
  check_one_small_delegate(recurrence(5), 100);
  Toolchain& tools = Toolchain::shipped();
  check_compiled(tools.compile(recurrence(16), "TOSA-1.0+INT+int16").program, tools.parse(recurrence(16)),
                 {.steps = 1});
}

}  // namespace
}  // namespace rewrite::testing
