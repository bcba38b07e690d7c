#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

std::string reprinted(std::string_view text) {
  OpTable ops;
  const Program program = parse_program({"model.rir", text}, ops);
  verify(program);
  return print_program(program);
}

std::string parse_error(std::string_view text) {
  return error_of([&] { reprinted(text); });
}

TEST_CASE("text: a program prints as it was written") {
  const std::string text = R"(version 1

graph (x: f32[2,3], v1 "odd \"name\"": i64[], count: i32[1] = {7})
  @("aten.topk", "topk", "head\x0a", "net.py:3")
  v2, v3 = topk(x, 2, axis: 1, largest: false)
  @()
  v4 = delegate(0, inputs: [v2]): f32[4]
  v5 = f32[2]{-inf, 1e-07}
  v6 = clamp(v5, max: -0.0)
  v7 = add(count, count)
-> v4, v3, v6, count = v7

delegate 0 "TOSABackend" (y: f32[2,2])
  v1 = tosa.reshape(y, [4])
-> v1
)";
  CHECK(reprinted(text) == text);
}

TEST_CASE("text: constants of every dtype and size keep their bits") {
  for (const char* dtype : {"bool", "u8", "i8", "i16", "i32", "i48", "i64", "f16", "bf16", "f32", "f64"}) {
    for (const char* shape : {"[]", "[0,3]", "[7]", "[20,30]"}) {
      const Tensor tensor = tensor_of(std::string(dtype) + shape + "{random 1}");
      CHECK(tensor_of(print_constant(tensor)) == tensor);
    }
  }
  CHECK(tensor_of("i64[]{-9223372036854775808}").at(0).integer() == INT64_MIN);
}

TEST_CASE("text: a byte order mark, CRLF, tabs and no final newline change nothing") {
  CHECK(reprinted("\xEF\xBB\xBF(x: f32[2]) // note\r\n\ty = neg(x)\r\n-> y") == reprinted("(x: f32[2]) -> neg(x)\n"));
}

TEST_CASE("text: lines are counted alike however they end") {
  const std::string expected = parse_error("(x: f32[2])\n\n  y = veiw(x, [2])\n-> y");
  check_contains(expected, "model.rir:3:7:");
  CHECK(parse_error("(x: f32[2])\r\n\r\n  y = veiw(x, [2])\r\n-> y") == expected);
  CHECK(parse_error("(x: f32[2])\r\r  y = veiw(x, [2])\r-> y") == expected);
}

TEST_CASE("text: a mistake is shown in place") {
  CHECK(parse_error("(x: f32[2,3])\n  y = veiw(x, [6])\n-> y") ==
        "model.rir:2:7: error: there is no op `veiw`\n"
        "      y = veiw(x, [6])\n"
        "          ^~~~\n"
        "  help: did you mean `view`?\n");
  check_contains(parse_error("(x: f32[2,3]) -> view(x, [7])"), "1:18: error: view: f32[2,3] can't be viewed as [7]");
  check_contains(parse_error("(x: f32[2]) -> add(x, i8[2]{1, 200})"), "1:32: error: this is no i8 value");
  check_contains(parse_error("(x: f32[2]) -> clamp(x, mn: 0)"), "did you mean `min`?");
  check_contains(parse_error("(x: f32[2]) -> neg(x): f32[3]"), "this gives f32[2], not f32[3]");
  check_contains(parse_error("(x: f32[2]) -> neg(x"), "but the file ends");
  check_contains(parse_error("(x: f32[2]) -> x = view(x, [1,2])"), "`x` is f32[2], but is updated with f32[1,2]");
  check_contains(parse_error("(x: f32[4294967296,4294967296]) -> x"), "past the limit");
  check_contains(parse_error("version 3\n(x: f32[2]) -> x"), "format version 3");
  check_contains(parse_error("() -> " + std::string(100000, '[')), "nests deeper than the limit");
}

}  // namespace
}  // namespace rewrite::testing
