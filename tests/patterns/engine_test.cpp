// Matching and rewriting: what each form of pattern takes, and in which order rules are tried.
#include "ir/op_table.hpp"
#include "ir/text/print.hpp"
#include "patterns/driver.hpp"
#include "tests/support/own_rules.hpp"

namespace rewrite::testing {
namespace {

TEST_CASE("engine: a name used twice matches the same thing, and `_` matches anything") {
  Rules rules("rule same: sub(a, a) => neg(a)  rule any: div(a, _) => a  rule axes: slice(a, k, k, _) => amax(a, [k])");
  rules.check("-> sub(x, x), sub(x, y), div(x, exp(y))", "-> neg(x), sub(x, y), x");
  rules.check("-> slice(x, 1, 1, 2), slice(x, 1, 0, 1)", "-> amax(x, [1]), slice(x, 1, 0, 1)");
}

TEST_CASE("engine: literals and lists match by value") {
  Rules rules(R"(
    rule number: clamp(a, min: -1, max: none) => abs(a)
    rule dtype: cast(cast(a, f64), f32) => a
    rule list: view(a, [rows, 1]) => permute(view(a, [1, rows]), [1, 0]))");
  rules.check("-> clamp(x, min: -1.0), clamp(x, min: 1)", "-> abs(x), clamp(x, min: 1)");
  rules.check_misses("-> clamp(x, -1, 2), cast(cast(x, f16), f32), view(x, [3,2]), view(x, [6,1,1])");
  rules.check("-> cast(cast(x, f64), f32), view(x, [6,1])", "-> x, permute(view(x, [1,6]), [1,0])");
}

TEST_CASE("engine: an argument that is left out must hold its default") {
  Rules rules("rule plain: aten.add.Tensor(a, b) => add(a, b)  rule open: aten.sub.Tensor(a, ...) => a");
  rules.check("-> aten.add.Tensor(x, y), aten.add.Tensor(x, y, 1.0)", "-> add(x, y), add(x, y)");
  rules.check_misses("-> aten.add.Tensor(x, y, alpha: 2)");
  rules.check("-> aten.sub.Tensor(x, y, alpha: 2)", "-> x");
}

TEST_CASE("engine: `@`, `const` and `is` bind what they match") {
  Rules rules(R"(
    rule whole: abs(inner @ exp(_)) => inner
    rule constant: div(a, const c) => a * reciprocal(c)
    rule nested: neg(a) if a is sub(p, q) && p != q => q - p)");
  rules.check("-> abs(exp(x)), abs(sin(x))", "-> exp(x), abs(sin(x))");
  rules.check("-> div(x, f32[3]{1, 2, 4}), div(x, y)", "-> mul(x, f32[3]{1, 0.5, 0.25}), div(x, y)");
  rules.check("-> neg(sub(x, y)), neg(sub(x, x)), neg(x)", "-> sub(y, x), neg(sub(x, x)), neg(x)");
}

TEST_CASE("engine: commutative operands are tried in both orders, guards included") {
  Rules rules(R"(
    rule by_op: add(a, neg(b)) => a - b
    rule by_guard: maximum(a, b) if is_input(b) && !is_input(a) => a
    rule nested: add(mul(a, b), mul(a, c)) => a * (b + c)
    rule ordered: sub(a, neg(b)) => a + b)");
  rules.check("-> add(x, neg(y)), add(neg(x), y)", "-> sub(x, y), sub(y, x)");
  rules.check("-> maximum(x, exp(y)), maximum(exp(y), x), maximum(x, y)", "-> exp(y), exp(y), maximum(x, y)");
  rules.check("-> add(mul(y, x), mul(exp(y), x))", "-> mul(x, add(y, exp(y)))");
  rules.check_misses("-> sub(neg(x), y)");
}

TEST_CASE("engine: a function's guard that fails in one order leaves the others to be tried") {
  std::string chain = "fn call0(a: tensor):\n  if is_input(a)\n  => a\n";
  for (int i = 1; i <= 120; ++i) chain += fmt::format("fn call{}(a: tensor) = call{}(a)\n", i, i - 1);
  Rules(chain + "rule pick: add(a, _) => call120(a)").check("-> add(exp(x), y)", "-> y");
}

TEST_CASE("engine: `each` matches every item, and collects its names") {
  Rules rules(R"(
    rule sink: concat(each permute(xs, orders), along)
      if all_equal(orders)
      => permute(concat(xs, orders[0][along]), orders[0])
    rule shared: sub(c, concat(each mul(c, xs), 0)) => concat(xs, 0))");
  rules.check("c = amax(y, [0]) -> sub(c, concat([mul(c, x), mul(c, y)], 0))", "-> concat([x, y], 0)");
  rules.check("c = amax(y, [0]) -> sub(c, concat([mul(x, c), mul(c, y)], 0))", "-> concat([x, y], 0)");
  rules.check_misses("c = amax(y, [0]) -> sub(c, concat([mul(c, x), mul(x, y)], 0))");
  rules.check("-> concat([permute(x, [1,0]), permute(y, [1,0]), permute(x, [1,0])], 0)",
              "-> permute(concat([x, y, x], 1), [1,0])");
  rules.check_misses("-> concat([permute(x, [1,0]), view(y, [3,2])], 0)");
}

TEST_CASE("engine: `only` is tried again when the other use goes") {
  Rules rules(R"(
    rule fuse: abs(only neg(a)) => abs(a)
    rule fuse_values: exp(only topk(a, 3, 1)[0]) => exp(a)
    rule forget: sub(a, _) => a)");
  rules.check_misses("v = neg(x) -> abs(v), v");
  rules.check_misses("v = neg(x) -> abs(v), sin(v)");
  rules.check("v = neg(x) -> abs(v), sub(y, v)", "-> abs(x), y");
  rules.check("v, i = topk(x, 3, 1) -> exp(v), sub(y, v)", "-> exp(x), y");
}

TEST_CASE("engine: several results") {
  Rules rules(R"(
    rule values_alone: topk(a, 1, along) if !is_used(result[1]) => [amax(a, [along])]
    rule second: cast(topk(a, 1, along, false)[1], i32) => argmax(-a, along, i32)
    rule forget: sub(a, _) => a)");
  rules.check("-> topk(x, 1, 1)[0]", "-> amax(x, [1])");
  rules.check_misses("v, i = topk(x, 1, 1) -> v, i");
  rules.check("-> cast(topk(x, 1, 1, false)[1], i32)", "-> argmax(neg(x), 1, i32)");
  rules.check_misses("-> cast(topk(x, 1, 1, false)[0], i32)");
  SUBCASE("a node is tried again when one of them loses its last use") {
    rules.check("v, i = topk(x, 1, 1) -> v, sub(y, cast(i, f32))", "-> amax(x, [1]), y");
  }
}

TEST_CASE("engine: a change reaches the users that a deep pattern starts from") {
  Rules rules(R"(
    rule deep: exp(exp(exp(exp(exp(only neg(a)))))) => a
    rule forget: sub(a, _) => a)");
  rules.check("v = neg(x) -> exp(exp(exp(exp(exp(v))))), sub(y, v)", "-> x, y");
}

TEST_CASE("engine: a family is a rule for each entry") {
  Rules rules("for outer, inner in [(exp, log), (sinh, asinh)] rule cancel: outer(inner(a)) => a");
  rules.check("-> exp(log(x)), sinh(asinh(y)), exp(asinh(x))", "-> x, y, exp(asinh(x))");
}

TEST_CASE("engine: priority comes first, then the later file, then file order") {
  Rules rules(
      "rule first: neg(a) => sin(a)  rule second: neg(a) => cos(a)  rule low priority -1: abs(a) => sin(a)\n"
      "rule plain: abs(a) => cos(a)  rule high priority 1: exp(a) => sin(a)");
  rules.check("-> neg(x), abs(x)", "-> sin(x), cos(x)");
  rules.tools.add_rules("rule later: neg(a) => tan(a)  rule later_but_lower: exp(a) => tan(a)");
  rules.check("-> neg(x), exp(x)", "-> tan(x), sin(x)");
}

TEST_CASE("engine: a rule replaces the shipped one of its name") {
  const std::string model = "(x: f32[2,3]) -> view(view(x, [6]), [3,2])";
  Toolchain tools;
  CHECK(ops_of(tools.compile(model, "host").program.main) == "view");
  tools.add_rules("rule fold_view_chain: view(a, _) if false => a");
  CHECK(ops_of(tools.compile(model, "host").program.main) == "view view");
}

TEST_CASE("engine: a PyTorch op that is defined anew still has its kernel on the host") {
  Toolchain tools;
  tools.add_rules("op aten.tanh(self: tensor) = tanh(self * 2)");
  const std::string model = "(x: f32[3]) -> aten.tanh(x)";
  const Program program = tools.compile(model, "host").program;
  CHECK(ops_of(program.main) == "aten.mul.Tensor aten.tanh");
  check_compiled(program, tools.parse("(x: f32[3]) -> tanh(add(x, x))"));
}

TEST_CASE("engine: a phase's condition asks about the target") {
  Rules rules(R"(phase canonicalize if has("fast") && setting("width", 1) > 2  rule drop: neg(a) => a)");
  rules.check_misses("-> neg(x)");
  rules.capabilities.features.emplace("fast");
  rules.check_misses("-> neg(x)");
  rules.capabilities.settings["width"] = 4;
  rules.check("-> neg(x)", "-> x");
}

TEST_CASE("engine: `carry` unrolls a loop over tensors") {
  Rules rules(R"(
    rule running: cumsum(a, 1) =>
      concat([slice(a, 1, i, i + 1) if i == 0 else sum + slice(a, 1, i, i + 1) for i in 0..3 carry sum = none], 1))");
  rules.check("-> cumsum(x, 1)",
              "a = slice(x, 1, 0, 1) b = add(a, slice(x, 1, 1, 2)) -> concat([a, b, add(b, slice(x, 1, 2, 3))], 1)");
}

TEST_CASE("engine: a fault in a guard is a miss, and leaves nothing behind") {
  Rules rules(R"(
    rule overflow: neg(a) let t = exp(a) let big = a.size * 2 ** 62 => t
    rule index: abs(a) if a.shape[2] > 0 => a
    rule asked: sin(a) => miss("not today", a)
    rule itself: cos(a) => result + a)");
  Graph graph = rules.tools.parse("(x: f32[2,3]) -> neg(x), abs(x), sin(x), cos(x)");
  const std::size_t nodes = graph.live_nodes();
  CHECK(rules.apply(graph) == 0);
  CHECK(graph.live_nodes() == nodes);
}

TEST_CASE("engine: a fault in a replacement is an error that names the rule and the node") {
  Rules rules("rule narrow: neg(a) => cast(a, f16)\nrule index: abs(a) => [a][a.rank]\nrule half: topk(a, ...) => [a]");
  CHECK(rules.failure_on("-> neg(x)") ==
        "my.rules:1:24: error: the replacement is f16[2,3], but must be f32[2,3]\n"
        "    rule narrow: neg(a) => cast(a, f16)\n"
        "                           ^~~~~~~~~~~~\n"
        "  note: while applying the rule `narrow` to neg(f32[2,3]) -> f32[2,3]\n");
  check_contains(rules.failure_on("-> abs(x)"), "my.rules:2:23: error: a list of 1 has no item 2");
  check_contains(rules.failure_on("-> topk(x, 3, 1)[1]"), "no tensor for result 1, which is used");
}

TEST_CASE("engine: rules that feed each other are named, and no others") {
  Rules rules(
      "rule once: abs(a) => a\nrule there: sin(a) => cos(a)\nrule back: cos(a) => sin(a)\n"
      "rule grow: neg(a) => neg(exp(a))");
  const std::string failure = rules.failure_on("-> sin(abs(x))");
  check_contains(failure, "rewriting doesn't end: `back`, `there` still fire after");
  check_contains(failure, "`there` is at my.rules:2");
  CHECK(failure.find("once") == std::string::npos);
  check_contains(rules.failure_on("-> neg(x)"), "`grow` still fires");
}

TEST_CASE("engine: a million views fold with one rewrite each") {
  constexpr std::size_t kViews = 1'000'000;
  const OpDef& view = builtin_op("view");
  const std::array<Attr, 3> shapes{Shape{6, 4}, Shape{24}, Shape{2, 12}};
  Graph graph;
  ValueId value = graph.add_input("x", {DType::F32, {2, 3, 4}});
  for (std::size_t i = 0; i < kViews; ++i) value = graph.apply(view, {value, shapes[i % shapes.size()]});
  graph.add_output(value);

  const Engine engine{Toolchain::shipped().library, {}};
  CHECK(apply_rules(graph, engine.rules({Phase::Canonicalize}), engine) == kViews - 1);
  CHECK(same_structure(graph, graph_of("(x: f32[2,3,4]) -> view(x, [6,4])")));
}

}  // namespace
}  // namespace rewrite::testing
