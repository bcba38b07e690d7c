// Analyses: facts by cases, which are kept with the graph and follow its changes.
#include "ir/op_table.hpp"
#include "tests/support/own_rules.hpp"

namespace rewrite::testing {
namespace {

constexpr std::string_view kHeight = R"(version 2
analysis height(t) -> int:
  abs(a) | neg(a) => height(a) + 1
  add(a, b) => highest_of([a, b]) + 1
  _ => 0
fn highest_of(parts: tensor[]) = max(height(part) for part in parts)
)";

TEST_CASE("analysis: it follows operands through a graph far deeper than the stack, and visits a shared one once") {
  Rules rules(std::string(kHeight) + "rule measure: floor(a) => a * height(a)");
  Graph graph;
  ValueId value = graph.add_input("x", Type(DType::F32, {1}));
  for (int i = 0; i < 100'000; ++i) value = graph.apply(builtin_op("add"), {value, value});
  graph.add_output(graph.apply(builtin_op("floor"), {value}));
  CHECK(rules.apply(graph) == 1);
  const ValueId factor = graph.operands(graph.producer(graph.value_of(graph.outputs().front())))[1];
  CHECK(graph.constant(factor)->at(0).real() == 100'000);
}

TEST_CASE("analysis: a change far upstream brings the fact up to date, and the rule that asked is tried again") {
  // `sin` goes only once its operand has one use, which is after `floor` has asked.
  Rules rules(std::string(kHeight) + R"(
    rule measure: floor(a) if height(a) > 6 => a
    rule late: sin(only exp(a)) => abs(a)
    rule free: ceil(exp(a)) => a)");
  rules.check("e = exp(x) -> floor(abs(abs(abs(abs(abs(abs(sin(e)))))))), ceil(e)",
              "-> abs(abs(abs(abs(abs(abs(abs(x))))))), x");
}

TEST_CASE("analysis: a miss is a fact too, and what it builds is no reader") {
  Rules rules(R"(version 2
analysis origin(t) -> tensor:
  through a if is_input(a) && exp(a).rank == 2 => a
  _ => miss("it has no origin")
rule skip: abs(a) if has_one_use(origin(a)) => a)");
  rules.check("-> abs(view(x, [6])), abs(exp(y))", "-> view(x, [6]), abs(exp(y))");
}

TEST_CASE("analysis: what could not end, or could not be kept, is refused") {
  const auto with_case = [](std::string_view each) {
    return fmt::format("version 2\nanalysis f(t) -> any:\n  {}\n  _ => 0\nrule r: abs(a) => a * len([f(a)])", each);
  };
  const auto failure = [&](std::string_view each) {
    return error_of([&] { Rules(with_case(each)).check_misses("-> abs(neg(x))"); });
  };
  check_contains(failure("neg(a) => f(t)"), "depends on itself");
  check_contains(failure("neg(a) => f(exp(a))"), "only about what its tensor is computed from");
  check_contains(failure("neg(a) => exp(a)"), "a tensor that its analysis built");
  check_contains(failure("neg(a) => len(readers(a))"), "can't ask about readers or the target");
  check_contains(failure("neg(only a) => 1"), "can't ask about readers or the target");
  check_contains(error_of([] { Rules("version 2\nanalysis f(t) -> int:\n  neg(a) => 1\nfn g() = 1"); }), "has no case");
}

}  // namespace
}  // namespace rewrite::testing
