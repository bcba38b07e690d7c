// Builds a graph and applies the rules of own.rules to it. Run it in this folder.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "ir/eval/evaluate.hpp"
#include "ir/graph.hpp"
#include "ir/text/print.hpp"
#include "patterns/doctest.hpp"
#include "patterns/driver.hpp"

using namespace rewrite;

// Each `test` in the file becomes a test case.
REWRITE_PATTERN_SUITE("own.rules");

TEST_CASE("a graph is simpler after the rules, and computes the same") {
  const Type type(DType::F32, {2, 3});
  Graph graph;
  const ValueId x = graph.add_input("x", type);
  const ValueId negative = graph.apply(builtin_op("neg"), {x});
  graph.add_output(graph.apply(builtin_op("maximum"), {x, negative}));

  const std::vector<Tensor> inputs{random_tensor(type, 1)};
  const std::vector<Tensor> before = evaluate(graph, inputs);

  const Library library({"own.rules"});
  const Engine engine{.library = library, .capabilities = {}};
  CHECK(apply_rules(graph, engine.rules({Phase::Canonicalize}), engine) == 1);

  CHECK(print_graph(graph, {.nested = true}) == "(x: f32[2,3]) -> abs(x)");
  CHECK(evaluate(graph, inputs) == before);
}
