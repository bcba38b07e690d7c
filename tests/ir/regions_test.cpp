#include "ir/regions.hpp"

#include "ir/compare.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/op_table.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

using testing::check_contains;
using testing::error_of;
using testing::graph_of;
using testing::tensor_of;

constexpr std::string_view kDoubling = R"((x: i32[], limit: i32[])
  -> flow.while({ (x: i32[], limit: i32[]) -> greater(limit, x) }, { (x: i32[], limit: i32[]) -> add(x, x) },
                [x], [limit]))";

TEST_CASE("regions: a branch runs only if it is taken") {
  const Graph graph = graph_of(R"((p: bool[1], i: i32[1])
    -> flow.cond(p, { (i: i32[1]) -> take(f32[2]{5, 6}, i, 0) }, { (i: i32[1]) -> cast(i, f32) }, [i]))");
  CHECK(evaluate(graph, std::vector{tensor_of("bool[1]{true}"), tensor_of("i32[1]{1}")})[0] == tensor_of("f32[1]{6}"));
  CHECK(evaluate(graph, std::vector{tensor_of("bool[1]{false}"), tensor_of("i32[1]{9}")})[0] == tensor_of("f32[1]{9}"));
}

TEST_CASE("regions: a loop runs while its test holds, which may be never") {
  const Graph graph = graph_of(kDoubling);
  CHECK(evaluate(graph, std::vector{tensor_of("i32[]{3}"), tensor_of("i32[]{20}")})[0] == tensor_of("i32[]{24}"));
  CHECK(evaluate(graph, std::vector{tensor_of("i32[]{3}"), tensor_of("i32[]{2}")})[0] == tensor_of("i32[]{3}"));
}

TEST_CASE("regions: a scan carries a value and stacks its results") {
  const Graph graph = graph_of(R"(() -> flow.scan({ (sum: f32[], x: f32[]) -> add(sum, x), sum },
                                                  [f32[]{10}], [f32[3]{1, 2, 3}]))");
  CHECK(evaluate(graph, {}) == std::vector{tensor_of("f32[]{16}"), tensor_of("f32[3]{10, 11, 13}")});
}

TEST_CASE("regions: the text reads back, and only then has version 2") {
  const Program program{graph_of(kDoubling)};
  const std::string text = print_program(program);
  OpTable ops;
  CHECK(text.starts_with("version 2\n"));
  CHECK(same_structure(parse_program({"loop.rir", text}, ops).main, program.main));
  CHECK(print_program({graph_of("(x: f32[2]) -> neg(x)")}).starts_with("version 1\n"));
}

TEST_CASE("regions: closures share what they have captured") {
  Graph graph = graph_of("(p: bool[], a: f32[2], b: f32[2]) -> ()");
  const auto reading = [&](std::string_view op, std::size_t input) {
    Closure closure{Graph::related_to(graph), {graph.inputs()[input].value}};
    closure.graph.add_output(
        closure.graph.apply(builtin_op(op), {closure.graph.add_input("x", Type(DType::F32, {2}))}));
    return closure;
  };
  graph.add_output(graph.result(add_cond(graph, graph.inputs()[0].value, reading("abs", 2), reading("neg", 1))));
  const std::vector inputs{tensor_of("bool[]{false}"), tensor_of("f32[2]{1}"), tensor_of("f32[2]{-2}")};
  CHECK(evaluate(graph, inputs)[0] == tensor_of("f32[2]{-1}"));
}

TEST_CASE("regions: mistakes are named") {
  const auto of_cond = [](std::string_view first, std::string_view predicate = "bool[]") {
    return error_of([&] {
      (void)graph_of(
          fmt::format("(p: {}, x: f32[2]) -> flow.cond(p, {{ {} }}, {{ (x: f32[2]) -> x }}, [x])", predicate, first));
    });
  };
  check_contains(of_cond("(x: f32[3]) -> x"), "`then` takes (f32[3]), but is given (f32[2])");
  check_contains(of_cond("(x: f32[2]) -> cast(x, i32)"), "one branch gives i32[2], and the other f32[2]");
  check_contains(of_cond("(x: f32[2]) -> x", "bool[2]"), "the predicate must be one bool");
  check_contains(of_cond("(x: f32[2]) -> x = neg(x)"), "nor write to its inputs");
  check_contains(of_cond("(y: f32[2]) -> x"), "`x` is not defined");

  std::string deep = "(p: bool[]) -> p";
  for (int depth = 0; depth <= kMaxRegionDepth; ++depth)
    deep = fmt::format("(p: bool[]) -> flow.cond(p, {{ {} }}, {{ (p: bool[]) -> p }}, [p])", deep);
  check_contains(error_of([&] { (void)graph_of(deep); }), "nests deeper than the limit of 16");
}

}  // namespace
}  // namespace rewrite
