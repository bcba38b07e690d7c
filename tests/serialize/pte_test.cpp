#include "serialize/pte/pte.hpp"

#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "ir/text/signature.hpp"
#include "passes/memory_plan.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

/// A few ops with kernels, and the way to a file and back.
struct Host {
  OpTable ops;
  std::vector<HostKernel> kernels;

  Host() {
    declare("aten.neg", "(self: tensor)", "aten::neg");
    declare("aten.add.Tensor", "(self: tensor, other: operand, alpha: number = 1)", "aten::add");
    declare("aten.full", "(size: int[], value: number, dtype: dtype? = none)", "aten::full", {"dtype"});
    declare("test.all",
            "(xs: tensor[], maybe: tensor?[], bias: tensor?, ints: int[], reals: float[], flags: bool[], real: float, "
            "numbers: number, mode: string, dtype: dtype)",
            "test::all");
  }

  void declare(const char* name, std::string_view params, const char* kernel, std::vector<std::string> omitted = {}) {
    const SourceFile source{name, params};
    Lexer lexer(source);
    const OpDef& op = ops.declare({.name = name, .vocabulary = Vocabulary::Framework, .params = parse_params(lexer)});
    kernels.push_back({&op, kernel, "out", std::move(omitted)});
  }

  Program program_of(std::string_view text) { return {parse_graph(text, ops)}; }

  [[nodiscard]] std::string write(const Program& program) const {
    std::string file;
    for (const Bytes& part : write_pte(program, plan_memory(program.main), kernels).parts) file += part.text();
    return file;
  }

  Program read(std::string file) { return read_pte(Bytes(std::move(file)), "model.pte", ops, kernels); }

  void check_round_trip(std::string_view text, std::string_view expected = {}) {
    CHECK(print_program(read(write(program_of(text)))) ==
          print_program(program_of(expected.empty() ? text : expected)));
  }
};

constexpr std::string_view kEveryArgument = R"((x: f32[2,3], y: bool[])
  a, b = test.all([x, f32[2]{1, 2}], [none, y], none, [1, -1, 1], [0.5, inf], [true, false], -0.0, true, "tanh", bf16): (f16[4], i64[0])
  c, d = test.all([], [], a, [], [], [], 1.0, 1, "", u8): (u8[1], f64[2])
-> c, d, b)";

Program with_delegates(Host& host) {
  Program program = host.program_of(R"((x: f32[2,2], unused: f32[4], count: i32[1] = {7})
    a = delegate(0, inputs: []): f32[4]
    b = aten.neg(x): f32[2,2]
    c, d = delegate(1, inputs: [a, b, view(b, [4])]): (f32[4], i32[1])
  -> c, count = d)");
  program.delegates.push_back({.backend = "First", .payload = Bytes("abc")});
  program.delegates.push_back({.backend = "Second",
                               .payload = Bytes(std::string(200, 'p')),
                               .compile_specs = {{"key", std::string("a\0b", 3)}, {"empty", ""}}});
  return program;
}

TEST_CASE_FIXTURE(Host, "pte: every kind of argument comes back") { check_round_trip(kEveryArgument); }

TEST_CASE_FIXTURE(Host, "pte: an omitted dtype comes from the result") {
  check_round_trip("()\n a = aten.full([2], 1): i16[2]\n-> a", "()\n a = aten.full([2], 1, i16): i16[2]\n-> a");
}

TEST_CASE_FIXTURE(Host, "pte: memory that is reused and viewed is told apart") {
  check_round_trip(R"((x: f32[2,3])
    a = aten.neg(view(x, [6])): f32[6]
    b = aten.neg(a): f32[6]
    c = aten.neg(view(b, [3,2])): f32[3,2]
    d = aten.add.Tensor(c, c, 2.5): f32[3,2]
  -> view(d, [1,6]))");
}

TEST_CASE_FIXTURE(Host, "pte: inputs, constants and repeated values can be returned") {
  check_round_trip("(x: f32[], e: i8[0,2])\n c = i32[2]{1, 2}\n a = aten.neg(x): f32[]\n-> x, e, c, a, a, f32[0]{}");
  check_round_trip("() -> view(i32[2]{1, 2}, [2,1])", "() -> i32[2,1]{1, 2}");
}

TEST_CASE_FIXTURE(Host, "pte: updates happen as if all at once") {
  check_round_trip("(a: f32[2], b: f32[2]) -> a, view(b, [1,2]), a = b, b = a");
  check_round_trip(R"((x: f32[2], s: f32[2] = {1, 2}, fixed: f32[2] = {1, 2})
    y = aten.add.Tensor(s, fixed): f32[2]
  -> s, y, x = s, s = y)");
}

TEST_CASE_FIXTURE(Host, "pte: delegates keep their calls, payloads and options") {
  const Program program = with_delegates(*this);
  const std::string file = write(program);
  const Program back = read(file);
  CHECK(print_graph(back.main) == print_graph(program.main));
  REQUIRE(back.delegates.size() == 2);
  CHECK(back.delegates[0].backend == "First");
  CHECK(back.delegates[0].payload.text() == "abc");
  CHECK(back.delegates[1].payload.text() == program.delegates[1].payload.text());
  REQUIRE(back.delegates[1].compile_specs.size() == 2);
  CHECK(back.delegates[1].compile_specs[0].key == "key");
  CHECK(back.delegates[1].compile_specs[0].value == std::string("a\0b", 3));
  CHECK(file.find(program.delegates[1].payload.text()) % 128 == 0);
}

TEST_CASE_FIXTURE(Host, "pte: equal constants are stored once, aligned, and not copied") {
  const Type type(DType::F32, {1000});
  const Tensor weights = random_tensor(type, 1);
  Program program;
  for (const Tensor& each : {tensor_of("i8[3]{1, 2, 3}"), weights, random_tensor(type, 1)}) {
    program.main.add_output(program.main.add_constant(each));
  }
  const std::vector<Bytes> parts = write_pte(program, plan_memory(program.main), kernels).parts;
  CHECK(parts.back().data() == weights.bytes().data());
  const std::string file = write(program);
  CHECK(file.find(weights.bytes().text()) == file.rfind(weights.bytes().text()));
  CHECK(file.find(weights.bytes().text()) % 16 == 0);
}

TEST_CASE_FIXTURE(Host, "pte: a kernel that isn't listed is declared") {
  const std::string file = write(program_of("(x: f32[2])\n y = aten.add.Tensor(x, x, 2): f32[2]\n-> y"));
  kernels.clear();
  check_contains(print_program(read(file)), "aten.add.out(x, arg1: x, arg2: 2): f32[2]");
  CHECK(ops.find("aten.add.out")->params.size() == 3);
  CHECK(print_program(read(file)) == print_program(read(file)));
}

TEST_CASE_FIXTURE(Host, "pte: what ExecuTorch can't hold is refused") {
  const auto refusal = [&](std::string_view text) { return error_of([&] { (void)write(program_of(text)); }); };
  check_contains(refusal("(x: f32[2]) -> neg(x)"), "the host has no kernel for `neg`");
  check_contains(refusal("(x: i48[2]) -> x"), "no dtype i48");
  check_contains(refusal("(x: i8[2147483648]) -> x"), "limit of 2^31 - 1");
  check_contains(refusal("(x: f32[2])\n y = aten.add.Tensor(x, 2): f32[2]\n-> y"), "takes a tensor, not the number 2");
}

TEST_CASE_FIXTURE(Host, "pte: offsets past 4 GiB keep their high half") {
  check_round_trip("(a: f64[1073741824], b: f64[1073741824])\n c = aten.add.Tensor(a, b): f64[1073741824]\n-> c");
}

TEST_CASE_FIXTURE(Host, "pte: a file that is cut short or of another kind gets an error") {
  const std::string file = write(with_delegates(*this));
  CHECK(is_pte(Bytes(file)));
  CHECK_FALSE(is_pte(Bytes("version 1\n")));
  for (std::size_t size = 0; size < file.size(); ++size) {
    check_contains(error_of([&] { read(file.substr(0, size)); }), "model.pte: ");
  }
  check_contains(error_of([&] { read(std::string(file).replace(6, 2, "99")); }), "ET99, but only ET12");
}

TEST_CASE_FIXTURE(Host, "pte: any damaged byte gives a program or an error") {
  for (const std::string& file : {write(with_delegates(*this)), write(program_of(kEveryArgument))}) {
    int refused = 0;
    for (std::size_t at = 0; at < file.size(); ++at) {
      for (const int flip : {0x01, 0x80}) {
        std::string damaged = file;
        damaged[at] = static_cast<char>(damaged[at] ^ flip);
        if (error_of([&] { read(damaged); }) != "no error") ++refused;
      }
    }
    CHECK(refused > std::ssize(file) / 2);
  }
}

}  // namespace
}  // namespace rewrite::testing
