// Inference and kernels of the TOSA ops. tests/integration compares the kernels with the reference model at large.
#include "ir/eval/evaluate.hpp"
#include "ir/op_table.hpp"
#include "ir/text/print.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

struct Example {
  std::string expression;
  std::string expected;
};

std::string type_of(const std::string& expression) {
  const Graph graph = graph_of("() -> tosa." + expression);
  return to_string(graph.type(graph.value_of(graph.outputs().front())));
}

std::string result_of(const std::string& expression) {
  return print_constant(evaluate(graph_of("() -> tosa." + expression), {}).front());
}

TEST_CASE("tosa ops: each has a kernel") {
  const OpTable ops;
  for (const OpDef* op : ops.all()) {
    if (op->vocabulary == Vocabulary::Tosa) CHECK_MESSAGE(can_evaluate(*op), op->name);
  }
}

TEST_CASE("tosa ops: results widen as the specification says") {
  for (const Example& example : std::vector<Example>{
           {"conv2d(i8[1,5,5,2]{0}, i8[3,3,3,2]{0}, i32[1]{0}, stride: [2,1])", "i32[1,2,3,3]"},
           {"depthwise_conv2d(i16[1,5,5,2]{0}, i8[3,1,2,4]{0}, i48[8]{0}, dilation: [2,1])", "i48[1,1,5,8]"},
           {"conv3d(f16[1,2,2,2,1]{0}, f16[3,2,1,1,1]{0}, f16[3]{0})", "f16[1,1,2,2,3]"},
           {"transpose_conv2d(f32[1,2,2,1]{0}, f32[1,3,3,1]{0}, f32[1]{0}, [2,2], [-1,0], [0,1])", "f32[1,4,6,1]"},
           {"matmul(bf16[1,2,3]{0}, bf16[1,3,4]{0})", "f32[1,2,4]"},
           {"resize(i16[1,2,2,1]{0}, \"bilinear\", [4,2,4,2], [-1,-1], [1,1])", "i48[1,4,4,1]"},
           {"mul(i8[2,1]{0}, i8[1,3]{0})", "i32[2,3]"},
           {"table(i16[2]{0}, i16[513]{0})", "i32[2]"},
           {"argmax(i8[2,3]{0}, 0)", "i32[3]"},
           {"reduce_max(i8[2,3]{0}, 0)", "i8[1,3]"},
       }) {
    CHECK_MESSAGE(type_of(example.expression) == example.expected, example.expression);
  }
}

TEST_CASE("tosa ops: what the specification calls an error is refused") {
  for (const Example& example : std::vector<Example>{
           {"add(i8[2]{0}, i8[2]{0})", "it takes i32, f16, bf16 or f32, not i8"},
           {"add(i32[1,2]{0}, i32[2]{0})", "must have one rank"},
           {"add(f32[2]{0}, f16[2]{0})", "mix f32 and f16"},
           {"abs(f32[0]{})", "no empty tensors"},
           {"tile(i8[2]{0}, [0])", "no empty tensors"},
           {"tile(i8[2]{0}, [2000000000])", "too long for 32 bits"},
           {"select(bool[1]{0}, i64[1]{0}, i64[1]{0})", "not i64"},
           {"mul(i16[1]{0}, i16[1]{0}, shift: 1)", "shifts only i32"},
           {"mul(i32[1]{0}, i32[1]{0}, shift: 64)", "outside 0..63"},
           {"clamp(i32[1]{0}, 0, 1)", "not i32"},
           {"clamp(i8[1]{0}, 0, 128)", "`max` is 128, which is no i8"},
           {"clamp(f32[1]{0}, 1, 0)", "is no range"},
           {"clamp(f32[1]{0}, nan)", "is no range"},
           {"pad(i8[1]{0}, [1], [1], 0.5)", "is no i8"},
           {"transpose(i8[]{0}, [])", "at least one axis"},
           {"slice(i8[4]{0}, [2], [3])", "don't fit"},
           {"cast(i8[1]{0}, i8)", "not i8"},
           {"cast(bool[1]{0}, f32)", "it turns bool into i8, i16 or i32, not f32"},
           {"cast(f16[1]{0}, bf16)", "not bf16"},
           {"table(i8[1]{0}, i8[255]{0})", "must be i8[256]"},
           {"negate(i16[1]{0}, input_zero: 1)", "only 8-bit tensors have a zero point"},
           {"rescale(i8[1]{0}, [1], [1], 0, 0, i8)", "outside 2..62"},
           {"rescale(i48[1]{0}, [32768], [20], 0, 0, i8)", "outside 0..32767"},
           {"rescale(i48[1]{0}, [1], [20], 0, 0, i8, true)", "twice"},
           {"rescale(i32[2,3]{0}, [1,1], [20,20], 0, 0, i8)", "needs 3 entries"},
           {"rescale(i32[1]{0}, [1], [20], 0, 0, u8)", "not u8"},
           {"rescale(u8[1]{0}, [1], [20], -1, 0, i8)", "is no u8"},
           {"conv2d(i8[1,4,4,1]{0}, i8[1,3,3,1]{0}, i32[1]{0}, stride: [2,2])", "divide exactly"},
           {"conv2d(i8[1,2,2,1]{0}, i8[1,3,3,1]{0}, i32[1]{0})", "doesn't fit"},
           {"conv2d(i8[1,3,3,2]{0}, i8[1,3,3,1]{0}, i32[1]{0})", "doesn't fit"},
           {"conv2d(i16[1,3,3,1]{0}, i8[2,3,3,1]{0}, i32[2]{0})", "`bias` must be i48[2]"},
           {"transpose_conv2d(f32[1,4,4,1]{0}, f32[1,2,2,1]{0}, f32[1]{0}, out_before: [-2,0])", "crop less"},
           {"max_pool2d(i8[1,4,4,1]{0}, [2,2], after: [0,2])", "less than the kernel"},
           {"resize(i8[1,17,1,1]{0}, \"nearest\", [1,16,1,1], [0,0], [0,0])", "above 1/16"},
           {"resize(i8[1,2,2,1]{0}, \"nearest\", [3,2,1,1], [0,0], [0,0])", "no whole number"},
           {"resize(i8[1,2,2,1]{0}, \"nearest\", [2,1,2,1], [0,0], [2,0])", "the border 2"},
           {"gather(bool[1,2,1]{0}, i32[1,1]{0})", "not bool"},
           {"gather(i8[1,2,1]{0}, i64[1,1]{0})", "must be i32[1,1]"},
           {"scatter(i8[1,1,1]{0}, i32[1,2]{0}, i8[1,2,1]{0})", "at most once"},
       }) {
    CAPTURE(example.expression);
    check_contains(error_of([&] { type_of(example.expression); }), example.expected);
  }
}

TEST_CASE("tosa kernels: rounding, saturation and wide sums") {
  for (const Example& example : std::vector<Example>{
           {"rescale(i32[4]{-3, -1, 1, 999}, [1073741824], [31], 0, 5, i8)", "i8[4]{4, 5, 6, 127}"},
           {"rescale(i32[2]{1, -2}, [1073741824], [32], 0, 0, i32)", "i32[2]{0, 0}"},
           {"rescale(i32[2]{1, -2}, [1073741824], [32], 0, 0, i32, true)", "i32[2]{1, -1}"},
           {"rescale(i8[1,2]{-128, 127}, [1073741824, 1073741824], [30, 31], -128, 0, u8)", "u8[1,2]{0, 128}"},
           {"mul(i32[2]{65536, 3}, i32[2]{65537, -1})", "i32[2]{65536, -3}"},
           {"mul(i32[2]{3, -3}, i32[1]{1}, shift: 1)", "i32[2]{2, -1}"},
           {"logical_right_shift(i8[1]{-1}, i8[1]{1})", "i8[1]{127}"},
           {"negate(i8[2]{-128, 3}, output_zero: 1)", "i8[2]{127, -2}"},
           {"cast(f32[4]{0.5, 1.5, -2.5, 1e9}, i8)", "i8[4]{0, 2, -2, 127}"},
           {"avg_pool2d(i8[1,1,2,1]{-2, -1}, [1,2], before: [0,1])", "i8[1,1,2,1]{-2, -2}"},
           {"conv2d(i8[1,1,1,1]{3}, i8[1,1,2,1]{2, 4}, i32[1]{1}, before: [0,1], input_zero: -1)", "i32[1,1,1,1]{17}"},
           {"conv2d(i16[1,1,1,1]{-32768}, i8[1,1,1,1]{127}, i48[1]{140737488355327})", "i48[1,1,1,1]{140737484193791}"},
           {"matmul(i16[1,1,999]{32767}, i16[1,999,1]{32767})", "i48[1,1,1]{1072602612711}"},
       }) {
    CHECK_MESSAGE(result_of(example.expression) == print_constant(tensor_of(example.expected)), example.expression);
  }
}

TEST_CASE("tosa kernels: what the specification leaves unpredictable is an error") {
  for (const Example& example : std::vector<Example>{
           {"add(i32[1]{2147483647}, i32[1]{1})", "2147483648 overflows i32"},
           {"abs(i32[1]{-2147483648})", "overflows i32"},
           {"negate(i32[1]{-2147483648})", "overflows i32"},
           {"mul(i32[1]{65536}, i32[1]{65536}, shift: 1)", "overflows i32"},
           {"intdiv(i32[1]{-2147483648}, i32[1]{-1})", "overflows i32"},
           {"intdiv(i32[1]{1}, i32[1]{0})", "divided by zero"},
           {"reduce_sum(i32[2]{2147483647}, 0)", "overflows i32"},
           {"conv2d(i8[1,1,1,1]{1}, i8[1,1,1,1]{1}, i32[1]{2147483647})", "overflows i32"},
           {"logical_left_shift(i8[1]{1}, i8[1]{8})", "outside 0..7"},
           {"rescale(i32[1]{512}, [1], [10], 0, 0, i8)", "takes -512..511"},
           {"rescale(i48[1]{8589934592}, [1], [2], 0, 0, i8)", "overflows i32"},
           {"pow(f32[1]{-2}, f32[1]{2})", "undefined"},
           {"gather(i8[2,2,1]{0}, i32[2,1]{2, 0})", "outside 0..1"},
           {"scatter(i8[1,2,1]{0}, i32[1,2]{1}, i8[1,2,1]{0})", "comes twice"},
       }) {
    CAPTURE(example.expression);
    check_contains(error_of([&] { result_of(example.expression); }), example.expected);
  }
}

}  // namespace
}  // namespace rewrite::testing
