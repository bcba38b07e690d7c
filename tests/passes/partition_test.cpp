// Trial lowering and partitioning: what goes where, why, and that the results stay the same.
#include "ir/order.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {
namespace {

/// A chip that lacks `sin`, among much else.
constexpr std::string_view kChip = R"(target "chip":
  accepts add, mul, exp, neg, view, fill
  limit exp: x.rank == 1 "it raises only vectors"
)";

class Chip {
 public:
  explicit Chip(std::string_view more = "") { tools.add_target(std::string(kChip) + std::string(more)); }

  /// The body is of a graph with these inputs. Its results are checked.
  Compiled compile(std::string_view body, const CompileOptions& options = {}) {
    const std::string text = "(x: f32[4], y: f32[4], m: f32[2,2]) " + std::string(body);
    Compiled compiled = tools.compile(text, "chip", options);
    check_compiled(compiled.program, tools.parse(text));
    return compiled;
  }

  /// What the host runs, with the ops of each delegate in brackets.
  std::string plan(std::string_view body, const CompileOptions& options = {}) {
    const Program program = compile(body, options).program;
    std::string text = ops_of(program.main);
    for (const NodeId node : topological_order(program.main)) {
      if (program.main.op(node).name != "delegate") continue;
      const Graph& callee = program.delegates.at(program.main.argument(node, 0).integer()).graph;
      text.replace(text.find("delegate"), std::string_view("delegate").size(), "[" + ops_of(callee) + "]");
    }
    return text;
  }

  Toolchain tools;
};

std::string reason_of(const HostOp& op) {
  return op.why.span.file == nullptr ? op.why.reason : fmt::format("{}: {}", op.why.span.place(), op.why.reason);
}

TEST_CASE("lowering: a rule whose replacement can't be lowered is taken back") {
  Chip chip(R"(phase lower
    rule dead_end: sub(a, b) => a + -b + sin(b) + sin(-b)
    rule by_way_of_another: sub(a, b) let minus = -b => a + maximum(minus, minus)
    rule another: maximum(a, a) => a)");
  CHECK(chip.plan("-> sub(x, y)") == "[neg add]");
}

TEST_CASE("lowering: a rule with several roots can't replace what was there before the trial") {
  Chip chip;
  chip.tools.add_rules(R"(version 2
    phase prepare
    rule join: cos(a), exp(a) => [cos(-(-a)), exp(-(-a))]
    phase lower
    rule dead_end: sin(a) => cos(a) * 0 + tanh(a))");
  CHECK(chip.plan("-> exp(x), sin(x)") == "[exp] aten.sin");
}

TEST_CASE("lowering: a broken limit is legalized, but only if every new op is taken") {
  Chip chip(R"(limit view: x.size <= 4 "it views little"
    phase legalize
    rule flat: exp(a) if a.rank > 1 => view(exp(view(a, [a.size])), a.shape))");
  CHECK(chip.plan("-> exp(m)") == "[view exp view]");
  const Compiled compiled = chip.compile("-> exp(repeat(m, [2,1]))");
  CHECK(compiled.program.delegates.empty());
  CHECK(reason_of(compiled.host_ops.at(1)) == "my.target:3: it raises only vectors (x = f32[4,2])");
}

TEST_CASE("lowering: a guard's reason, or rules that don't end, are why an op stays") {
  Chip chip(R"(phase lower
    rule guarded: atan(a) if a.rank > 1 else "it needs a matrix" => a
    rule forever: sin(a) => -sin(-a))");
  CHECK(reason_of(chip.compile("-> atan(x)").host_ops.at(0)) == "my.target:5: it needs a matrix (a = f32[4])");
  check_contains(reason_of(chip.compile("-> sin(x)").host_ops.at(0)), "lowering doesn't end: `forever`");
  CHECK(reason_of(chip.compile("-> cos(x)").host_ops.at(0)) == "chip has no way to run cos(f32[4]) -> f32[4]");
}

TEST_CASE("lowering: a composite is expanded if all of it is taken, and otherwise stays one op") {
  Chip chip("op square_plus(a: tensor, b: tensor) = a * a + b");
  CHECK(chip.plan("-> square_plus(x, y)") == "[mul add]");
  CHECK(chip.plan("-> softmax(x, 0)") == "aten._softmax");
}

TEST_CASE("lowering: a chip's own fused op is used where its limit holds") {
  Chip chip(R"(accepts multiply_add
    limit multiply_add: result.rank == 1 "it fuses only vectors"
    op multiply_add(a: tensor, b: tensor, c: tensor) = a * b + c
    phase cleanup
    rule fuse: add(only mul(a, b), c) => multiply_add(a, b, c))");
  CHECK(chip.plan("-> add(y, mul(x, y))") == "[multiply_add]");
  CHECK(chip.plan("-> add(m, mul(m, m))") == "[mul add]");
  CHECK(chip.plan("p = mul(x, y) -> add(y, p), p") == "[mul add]");
}

TEST_CASE("lowering: an op that nothing can run is diagnosed by the user's name for it") {
  Chip chip("op my.secret(a: tensor)");
  check_contains(
      error_of([&] { chip.compile(R"(@("my.secret", "s", "head", "net.py:3") v = my.secret(x): f32[4] -> v)"); }),
      "my.secret in head (net.py:3) can't run on the host");
}

TEST_CASE("partition: a host op on one branch splits a diamond, and makes no cycle") {
  Chip chip;
  CHECK(chip.plan("a = exp(x) -> add(a, sin(a))") == "[exp] aten.sin [add]");
  CHECK(chip.plan("a = exp(x) b = mul(a, sin(a)) -> add(add(a, b), cos(b))") ==
        "[exp] aten.sin [mul add] aten.cos [add]");
}

TEST_CASE("partition: there are no more delegates than crossings force") {
  Chip chip;
  CHECK(chip.plan("-> exp(x), mul(y, y)") == "[exp mul]");
  CHECK(chip.plan("-> add(exp(x), sin(y))") == "aten.sin [exp add]");
  CHECK(chip.compile("-> add(sin(exp(x)), cos(sin(exp(y))))").program.delegates.size() == 2);
}

TEST_CASE("partition: each delegate has its own copy of a constant") {
  for (const char* constant : {"f32[4]{1, 2, 3, 4}", "fill([4], 2.5, f32)"}) {
    const Program program = Chip().compile(fmt::format("c = {} -> add(sin(mul(x, c)), c)", constant)).program;
    REQUIRE(program.delegates.size() == 2);
    for (const Delegate& delegate : program.delegates) CHECK(delegate.graph.inputs().size() == 1);
  }
}

TEST_CASE("partition: views alone are not worth a delegate") {
  Chip chip;
  const Compiled compiled = chip.compile("-> cos(view(sin(m), [4]))");
  CHECK(compiled.program.delegates.empty());
  CHECK(compiled.host_ops.size() == 2);
  CHECK(chip.plan("-> view(sin(exp(x)), [2,2])") == "[exp] aten.sin view");
  CHECK(chip.plan("-> exp(view(sin(m), [4]))") == "aten.sin [view exp]");
}

TEST_CASE("partition: a delegate's edges stay safe when its ops fold") {
  Chip chip(R"(accepts maximum, minimum
    phase cleanup
    rule absorb: maximum(a, minimum(a, _)) => a)");
  CHECK(chip.plan("-> maximum(x, minimum(x, y))").empty());
  CHECK(chip.plan("-> x, x").empty());
  for (const char* body : {"-> maximum(x, minimum(x, y)), exp(x)", "a = exp(x) -> a, maximum(a, minimum(a, y)), a"}) {
    const Program program = chip.compile(body).program;
    CHECK(program.delegates.at(0).graph.inputs().size() == 1);
    CHECK(program.delegates.at(0).graph.outputs().size() == 1);
  }
}

TEST_CASE("partition: updates of inputs pass through delegates") {
  const Program program = Chip().compile("-> sin(x), x = add(x, y)").program;
  CHECK(program.main.outputs().at(1).updates == 0);
}

TEST_CASE("partition: only the op that the vendor's compiler refuses returns to the host with its message") {
  const CompileOptions options{.build_payload = [](Delegate& delegate, const RealInputs&) -> std::optional<Rejection> {
    if (count_ops(delegate.graph, "exp") > 0) return Rejection{Rejection::Cause::Backend, "too hard"};
    delegate.payload = Bytes(std::string("built"));
    return std::nullopt;
  }};
  Chip chip;
  const char* body = "-> mul(sin(exp(add(x, y))), y)";
  CHECK(chip.plan(body, options) == "[add] aten.exp aten.sin [mul]");
  const Compiled compiled = chip.compile(body, options);
  CHECK(compiled.program.delegates.at(0).payload.text() == "built");
  CHECK(reason_of(compiled.host_ops.at(0)) == "too hard");
  for (const HostOp& op : compiled.host_ops) CHECK(!op.o2_would_delegate);
}

TEST_CASE("partition: a soft limit holds back only what -O2 would take") {
  Chip chip(R"(soft limit exp: !is_input(x) "it is slow on inputs")");
  const Compiled compiled = chip.compile("-> exp(x), exp(m)");
  REQUIRE(compiled.host_ops.size() == 2);
  CHECK(compiled.host_ops[0].o2_would_delegate);
  CHECK(!compiled.host_ops[1].o2_would_delegate);
  CHECK(chip.plan("-> exp(x)", {.optimize = true}) == "[exp]");
}

TEST_CASE("partition: a quantized op that stays is named as the user wrote it, with the limit and the values") {
  Toolchain tools;
  tools.add_target(
      "target \"no-tables\" extends \"ethos-u55\":\n"
      "  limit tosa.table: x.size < 2 \"it looks up one value at a time\"");
  const Compiled refused = tools.compile(R"((x: f32[1,2,8,8])
    @("aten.tanh", "tanh", "features.2", "net.py:12")
    y = aten.tanh(x)
    -> y)",
                                         "no-tables", {.quantize = Scheme::Int8});
  REQUIRE(refused.host_ops.size() == 1);
  CHECK(to_string(refused.program.main.origin(refused.host_ops[0].origin)) == "aten.tanh in features.2 (net.py:12)");
  CHECK(reason_of(refused.host_ops[0]) == "my.target:2: it looks up one value at a time (x = i8[1,2,8,8])");
}

TEST_CASE("partition: one mixed add doesn't keep the others from being quantized") {
  const Compiled compiled =
      Toolchain::shipped().compile("(x: f32[4], y: f32[4], n: i32[4]) -> aten.add.Tensor(x, y), aten.add.Tensor(x, n)",
                                   "TOSA-1.0+INT", {.quantize = Scheme::Int8});
  CHECK(count_ops(compiled.program.main, "aten.add.Tensor") == 1);
}

TEST_CASE("partition: adding a known integer scalar is no mixed arithmetic") {
  const Compiled compiled =
      Toolchain::shipped().compile("(x: f32[4]) -> aten.add.Tensor(aten.scalar_tensor(8, dtype: i8), x)",
                                   "TOSA-1.0+INT", {.quantize = Scheme::Int8});
  CHECK(count_ops(compiled.program.main, "aten.add.Tensor") == 0);
}

}  // namespace
}  // namespace rewrite::testing
