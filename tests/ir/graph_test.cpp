#include "ir/graph.hpp"

#include <algorithm>
#include <array>

#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

/// sum = add(negated, negated), where negated = neg(x). There are no outputs yet.
struct SmallGraph {
  Graph graph;
  ValueId x = graph.add_input("x", Type(DType::F32, {2}));
  ValueId negated = graph.apply(builtin_op("neg"), {x});
  ValueId sum = graph.apply(builtin_op("add"), {negated, negated});

  [[nodiscard]] std::string verdict() const {
    return error_of([&] { verify(graph); });
  }
};

TEST_CASE_FIXTURE(SmallGraph, "graph: each use is listed, and follows its operand") {
  const NodeId add = graph.producer(sum);
  CHECK(graph.users(negated) == std::vector{add, add});
  CHECK(graph.has_one_use(x));
  CHECK_FALSE(graph.has_one_use(negated));
  CHECK_FALSE(graph.is_used(sum));

  graph.set_operand(add, 1, x);
  CHECK(graph.users(negated) == std::vector{add});
  CHECK(graph.users(x).size() == 2);
  CHECK(graph.argument(add, "b").value() == x);
  CHECK(verdict() == "no error");
}

TEST_CASE_FIXTURE(SmallGraph,
                  "graph: nodes that are alike share a prototype, which follows the types of the operands") {
  const NodeId again = graph.producer(graph.apply(builtin_op("neg"), {sum}));
  CHECK(&graph.prototype(again) == &graph.prototype(graph.producer(negated)));

  const Type longer(DType::F32, {3});
  graph.set_operand(again, 0, graph.add_input("y", longer));
  CHECK(graph.operand_types(again) == std::vector{longer});
  CHECK(graph.operand_types(graph.producer(negated)) == std::vector{graph.type(x)});
}

TEST_CASE_FIXTURE(SmallGraph, "graph: replacing a value moves all its uses, outputs included") {
  graph.add_output(negated);
  graph.replace_uses(negated, x);
  CHECK_FALSE(graph.is_used(negated));
  CHECK(graph.users(x).size() == 4);
  CHECK(graph.value_of(graph.outputs().front()) == x);
  CHECK(verdict() == "no error");
}

TEST_CASE_FIXTURE(SmallGraph, "graph: erasing a node takes what only it used, but no input") {
  graph.erase_if_unused(graph.producer(negated));
  CHECK(graph.live_nodes() == 3);
  graph.erase_if_unused(graph.producer(sum));
  CHECK(graph.live_nodes() == 1);
  CHECK(graph.is_live(graph.producer(x)));
  CHECK_FALSE(graph.is_used(x));
  CHECK(verdict() == "no error");
}

TEST_CASE_FIXTURE(SmallGraph, "graph: erasing reports the nodes that lose a use and stay") {
  graph.add_output(negated);
  std::vector<NodeId> survivors;
  graph.erase_if_unused(graph.producer(sum), &survivors);
  CHECK(std::count(survivors.begin(), survivors.end(), graph.producer(negated)) > 0);
  CHECK(graph.has_one_use(negated));
}

TEST_CASE_FIXTURE(SmallGraph, "graph: the order follows dependencies, not ids, and leaves out dead nodes") {
  const ValueId later = graph.apply(builtin_op("abs"), {x});
  graph.set_operand(graph.producer(negated), 0, later);
  graph.add_output(negated);
  CHECK(topological_order(graph) ==
        std::vector{graph.producer(x), graph.producer(later), graph.producer(negated), graph.outputs().front().node});
}

TEST_CASE_FIXTURE(SmallGraph, "graph: a chain of a million nodes is ordered and erased without recursion") {
  constexpr std::size_t kDepth = 1'000'000;
  const OpDef& neg = builtin_op("neg");
  const std::array types{graph.type(x)};
  ValueId last = sum;
  for (std::size_t i = 0; i < kDepth; ++i) last = graph.result(graph.add(neg, {last}, types));
  graph.add_output(last);
  const std::vector<NodeId> order = topological_order(graph);
  CHECK(order.size() == kDepth + 4);
  CHECK(std::is_sorted(order.begin(), order.end()));

  graph.replace_uses(last, x);
  graph.erase_if_unused(graph.producer(last));
  CHECK(graph.live_nodes() == 2);
}

TEST_CASE_FIXTURE(SmallGraph, "graph: verify finds a cycle") {
  graph.add_output(sum);
  graph.set_operand(graph.producer(negated), 0, sum);
  check_contains(verdict(), "has a cycle");
}

TEST_CASE_FIXTURE(SmallGraph, "graph: verify finds a wrongly stated type") {
  graph.add_output(graph.result(graph.add(builtin_op("abs"), {x}, std::array{Type(DType::F32, {3})})));
  check_contains(verdict(), "gives f32[2], but is said to give f32[3]");
}

TEST_CASE_FIXTURE(SmallGraph, "graph: a refused node leaves no trace") {
  const auto failure = [&](const char* op, const std::vector<Attr>& arguments) {
    return error_of([&] { graph.add(builtin_op(op), arguments); });
  };
  check_contains(failure("neg", {x, x}), "too many arguments");
  check_contains(failure("add", {x}), "needs an argument for `b`");
  check_contains(failure("view", {x, 1.5}), "`shape` of `view` must be int[]");
  check_contains(failure("neg", {ValueId{99}}), "doesn't exist");
  check_contains(failure("view", {x, Shape{3}}), "can't be viewed");
  CHECK(graph.live_nodes() == 3);
  CHECK(graph.has_one_use(x));
}

TEST_CASE("graph: type inference says what is wrong") {
  const auto failure = [](const std::string& call) {
    return error_of([&] { graph_of("(x: f32[2,3], n: i32[2,3], image: f32[1,4,5]) -> " + call); });
  };
  check_contains(failure("add(x, n)"), "mix f32 and i32");
  check_contains(failure("add(x, f32[2]{0})"), "don't broadcast");
  check_contains(failure("exp(n)"), "takes floats");
  check_contains(failure("bit_not(x)"), "not floats");
  check_contains(failure("where(n, x, x)"), "must be bool");
  check_contains(failure("permute(x, [0,0])"), "no order of the axes");
  check_contains(failure("slice(x, 1, 0, 4)"), "no range along axis 1");
  check_contains(failure("reverse(x, -1)"), "no axis of f32[2,3]");
  check_contains(failure("concat([x, f32[3,3]{0}], 1)"), "don't join");
  check_contains(failure("take(x, x, 0)"), "indices must be i32 or i64");
  check_contains(failure("sum(x, [1,0])"), "rising order");
  check_contains(failure("linear(x, f32[3,2]{0})"), "doesn't fit the weight");
  check_contains(failure("quantize(x, 0.0, 0, -128, 127, i8)"), "must be positive");
  check_contains(failure("quantize(x, 1.0, 0, 0, 255, i8)"), "no range of i8");
  check_contains(failure("conv(image, f32[3,2,1]{0}, none, [1], [0], [0], [1], 2)"), "in 2 groups doesn't fit");
  check_contains(failure("avg_pool(image, [6], [1], [0], [0])"), "doesn't fit in");
}

}  // namespace
}  // namespace rewrite::testing
