#include "passes/memory_plan.hpp"

#include <algorithm>
#include <random>

#include "ir/op_table.hpp"
#include "ir/text/parse.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

/// Runs the plan on an arena whose cells remember which value they hold, and counts the reads that find another.
int count_stale_reads(const Graph& graph, const MemoryPlan& plan) {
  std::vector<ValueId> cells(plan.arena_bytes);
  IdMap<ValueId, ValueId> owners;
  const auto cells_of = [&](ValueId value) {
    const std::int64_t offset = plan.offsets.get(value);
    REQUIRE(offset % kArenaAlignment == 0);
    REQUIRE(offset + graph.type(value).bytes() <= plan.arena_bytes);
    return std::span(cells).subspan(offset, graph.type(value).bytes());
  };
  int stale = 0;
  const auto read = [&](ValueId value) {
    const ValueId owner = owners.get(value);
    if (owner && std::ranges::count(cells_of(value), owner) != graph.type(value).bytes()) ++stale;
  };
  for (const NodeId node : plan.order) {
    if (graph.op(node).name == "view") {
      owners[graph.result(node)] = owners.get(graph.operands(node).front());
    } else if (graph.op(node).name != "const") {
      // Written before the operands are read, as a kernel may.
      for (const ValueId value : graph.results(node)) std::ranges::fill(cells_of(value), owners[value] = value);
      for (const ValueId value : graph.results(node)) read(value);
      for (const ValueId operand : graph.operands(node)) read(operand);
    }
  }
  for (const Input& input : graph.inputs()) {
    if (input.state) read(input.value);
  }
  for (const Output& output : graph.outputs()) {
    if (output.updates) read(graph.inputs()[*output.updates].value);
  }
  return stale;
}

Graph random_graph(std::uint32_t seed, int nodes) {
  std::mt19937 random(seed);
  Graph graph;
  const Type type(DType::I8, {24});
  std::vector values{graph.add_input("x", type), graph.add_input("unused", type),
                     graph.add_input("state", type, Tensor::filled(type, 1)),
                     graph.add_constant(Tensor::filled(type, 2))};
  const auto recent = [&] { return values[values.size() - 1 - (random() % std::min<std::size_t>(values.size(), 9))]; };
  for (int i = 0; i < nodes; ++i) {
    const ValueId joined = graph.apply(builtin_op("concat"), {std::vector{values.back(), recent()}, 0});
    const auto size = static_cast<std::int64_t>(random() % 70);
    const std::int64_t kept = std::min(size, graph.type(joined).size());
    const ValueId padded = graph.apply(builtin_op("pad"), {joined, Shape{size}, Shape{0}});
    const ValueId cut = graph.apply(builtin_op("slice"), {padded, 0, 0, random() % 2 == 0 ? size : kept});
    values.push_back(random() % 3 == 0 ? graph.apply(builtin_op("view"), {cut, graph.type(cut).shape()}) : cut);
    if (random() % 20 == 0) graph.add_output(recent());
  }
  graph.add_output(values.back());
  graph.add_output(values[3], 0);
  return graph;
}

Graph chain(int length) {
  Graph graph;
  ValueId value = graph.add_input("x", Type(DType::F32, {100}));
  for (int i = 0; i < length; ++i) value = graph.apply(builtin_op("neg"), {value});
  graph.add_output(value);
  return graph;
}

TEST_CASE("memory plan: no tensor is overwritten while it is needed") {
  for (std::uint32_t seed = 0; seed < 30; ++seed) {
    // The last is too large to be packed by size.
    const Graph graph = random_graph(seed, seed == 29 ? 1000 : 40);
    CHECK(count_stale_reads(graph, plan_memory(graph)) == 0);
  }
}

TEST_CASE("memory plan: a chain of any depth takes turns in two places") {
  CHECK(plan_memory(chain(5)).arena_bytes == 800);
  CHECK(plan_memory(chain(100'000)).arena_bytes == 800);
}

TEST_CASE("memory plan: small tensors don't split the space that large ones need") {
  const Graph graph = graph_of(R"((x: i8[16])
    a = repeat(x, [2])
    b = repeat(a, [2])
    c = repeat(b, [2])
  -> c)");
  CHECK(plan_memory(graph).arena_bytes == 64 + 128);
}

TEST_CASE("memory plan: views and constants take no memory") {
  const Graph graph = graph_of("(x: f32[2,4]) -> view(view(x, [8]), [4,2]), view(f32[2]{1, 2}, [1,2])");
  const MemoryPlan plan = plan_memory(graph);
  CHECK(plan.arena_bytes == 32);
  CHECK(count_stale_reads(graph, plan) == 0);
}

TEST_CASE("memory plan: delegates run in the order of their indices") {
  OpTable ops;
  const Graph graph = parse_graph(R"((x: f32[2])
    b = delegate(1, inputs: [x]): f32[2]
    a = delegate(0, inputs: []): f32[2]
  -> b, a)",
                                  ops);
  Shape indices;
  for (const NodeId node : plan_memory(graph).order) {
    if (graph.op(node).name == "delegate") indices.push_back(graph.argument(node, "index").integer());
  }
  CHECK(indices == Shape{0, 1});

  const Graph backwards = parse_graph(R"((x: f32[2])
    b = delegate(1, inputs: [x]): f32[2]
    a = delegate(0, inputs: [b]): f32[2]
  -> a)",
                                      ops);
  check_contains(error_of([&] { (void)plan_memory(backwards); }), "1 would run in the place of 0");
}

}  // namespace
}  // namespace rewrite::testing
