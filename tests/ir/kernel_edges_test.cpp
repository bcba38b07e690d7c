// What PyTorch leaves undefined, and sizes at which the kernels cut their work into blocks.
#include <fmt/core.h>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/op_table.hpp"
#include "ir/support/os/parallel.hpp"
#include "tests/ir/kernel_checks.hpp"

namespace rewrite::testing {
namespace {

std::string failure_of(std::string_view text) {
  return error_of([&] { results_of(text); });
}

/// Small whole numbers as f32, so that sums of their products are exact in any order.
std::string whole_numbers(std::string_view shape, int seed) {
  return fmt::format("cast(i8{}{{random {} in -4..4}}, f32)", shape, seed);
}

TEST_CASE("kernels: every core op has one") {
  const OpTable ops;
  for (const OpDef* op : ops.all()) {
    const bool is_structure =
        op->name == "input" || op->name == "const" || op->name == "output" || op->name == "delegate";
    if (op->vocabulary == Vocabulary::Core) CHECK_MESSAGE(can_evaluate(*op) == !is_structure, op->name);
  }
}

TEST_CASE("kernels: floats saturate on their way to integers") {
  check_gives("cast(f32[4]{nan, 300, -inf, 127.9}, i8)", "i8[4]{0, 127, -128, 127}");
  check_gives("cast(f16[2]{-1, 256}, u8)", "u8[2]{0, 255}");
  check_gives("cast(f32[3]{2147483648, -3e9, nan}, i32)", "i32[3]{2147483647, -2147483648, 0}");
  check_gives("cast(f64[2]{1e19, -1e19}, i64)", "i64[2]{9223372036854775807, -9223372036854775808}");
  check_gives("cast(f64[1]{1e18}, i48)", "i48[1]{140737488355327}");
  check_gives("quantize(f32[2]{-1e10, 1e10}, 1.0, 0, -2147483647, 2147483646, i32)", "i32[2]{-2147483647, 2147483646}");
  check_gives("clamp(i8[2]{-5, 5}, 300, 1e30)", "i8[2]{127, 127}");
}

TEST_CASE("kernels: the widest integers wrap too") {
  check_gives("add(i48[]{140737488355327}, i48[]{1})", "i48[]{-140737488355328}");
  check_gives("div(i64[]{-9223372036854775808}, i64[]{-1})", "i64[]{-9223372036854775808}");
  check_gives("fmod(i64[]{-9223372036854775808}, i64[]{-1})", "i64[]{0}");
}

TEST_CASE("kernels: what has no answer is an error") {
  check_contains(failure_of("div(i32[2]{1, 2}, i32[2]{1, 0})"), "divided by zero");
  check_contains(failure_of("fmod(u8[]{1}, u8[]{0})"), "divided by zero");
  check_contains(failure_of("take(f32[3]{0}, i64[1]{3}, 0)"), "the index 3 is out of range for axis 0 of f32[3]");
  check_contains(failure_of("put(f32[3]{0}, i32[1]{-1}, f32[1]{0}, 0)"), "the index -1 is out of range");
  check_contains(failure_of("max_pool(f32[1,1,1]{0}, [1], [1], [0], [1000000000000], [1])"), "past the limit");
}

TEST_CASE("kernels: windows and axes may hold nothing") {
  check_gives("amax(i8[2,0]{}, [1])", "i8[2,1]{-128}");
  check_gives("amin(bool[0]{}, [0])", "bool[1]{true}");
  check_gives("sum(f32[]{3}, [])", "f32[]{3}");
  check_gives("max_pool(f32[1,1,1]{5}, [1], [1], [1], [0], [1])", "f32[1,1,2]{-inf, 5}");
  check_gives("avg_pool(f32[1,1,1]{5}, [1], [1], [1], [0])", "f32[1,1,2]{0, 5}");
  check_gives("conv(f32[1,1,0]{}, f32[1,1,1]{2}, f32[1]{7}, [1], [1], [1], [1])", "f32[1,1,2]{7}");
  check_gives("pad(f32[0]{}, [1], [1], 3)", "f32[2]{3}");
}

TEST_CASE("kernels: a long axis costs nothing when there is nothing along it") {
  const std::string empty = "f32[1000000000000,0]{}";
  for (const char* form : {"concat([{0}, {0}], 1)", "cumsum({0}, 1)", "neg({0})", "repeat({0}, [1,5])",
                           "take({0}, i64[0]{{}}, 1)", "linear({0}, f32[0,0]{{}})"}) {
    check_gives(fmt::format(fmt::runtime(form), empty), empty);
  }
  check_gives("avg_pool(f32[1,1,2]{1, 3}, [1000000000000], [1], [999999999998], [0])", "f32[1,1,1]{2}");
}

TEST_CASE("kernels: a view shares its operand's data") {
  const Tensor x = tensor_of("f32[2,3]{random 1}");
  CHECK(run_op("view", {x}, {Shape{6}}).bytes().data() == x.bytes().data());
}

TEST_CASE("kernels: broadcasting across blocks equals copying first") {
  const Shape shape{7, 11, 13, 151};
  const Tensor a = tensor_of("i16[7,1,13,151]{random 1}");
  for (const char* other : {"i16[11,1,1]{random 2}", "i16[151]{random 2}", "i16[7,11,13,1]{random 2}", "i16[]{3}"}) {
    const Tensor b = tensor_of(other);
    CHECK(broadcast_to(run_op("sub", {a, b}), shape) ==
          run_op("sub", {broadcast_to(a, shape), broadcast_to(b, shape)}));
  }
}

TEST_CASE("kernels: products in blocks equal sums of elementwise products") {
  const auto check_equal = [](const std::string& text) {
    const std::vector<Tensor> results = results_of(text);
    CHECK_MESSAGE(results[0] == results[1], text);
  };
  // Each is [200, 6] times [6, 300], which is more than one block each way.
  const std::string start =
      fmt::format("a = {} b = {} wanted = view(sum(mul(view(a, [200,6,1]), b), [1]), [1,200,300]) -> wanted, ",
                  whole_numbers("[200,6]", 1), whole_numbers("[6,300]", 2));
  check_equal(start + "matmul(view(a, [1,200,6]), view(b, [1,6,300]))");
  check_equal(start + "view(linear(a, permute(b, [1,0])), [1,200,300])");
  check_equal(start + "conv(view(b, [1,6,300]), view(a, [200,6,1]), none, [1], [0], [0], [1])");
  check_equal(start + "conv_transpose(view(b, [1,6,300]), view(a, [200,6,1]), none, [1], [0], [0], [1])");
  check_equal(start +
              "view(conv(view(b, [1,2,30,30]), view(a, [200,2,3,1]), none, [1,1], [0,0], [0,0], "
              "[10,1]), [1,200,300])");
}

TEST_CASE("kernels: results don't depend on the number of threads") {
  const Graph graph =
      graph_of("() -> conv(f32[2,16,40,40]{random 1}, f32[200,16,3,3]{random 2}, none, [1,1], [1,1], [1,1], [1,1])");
  const std::vector<Tensor> on_all_threads = evaluate(graph, {});
  std::vector<std::vector<Tensor>> on_one_thread(2);
  parallel_for(2, [&](std::int64_t i) { on_one_thread[i] = evaluate(graph, {}); });
  CHECK(on_one_thread[0] == on_all_threads);
  CHECK(on_one_thread[1] == on_all_threads);
}

}  // namespace
}  // namespace rewrite::testing
