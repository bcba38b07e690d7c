#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "passes/branch_order.hpp"
#include "passes/memory_plan.hpp"
#include "passes/patches/plan.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {
namespace {

/// Every op that has parts, on odd sizes. Random codes make a misplaced cell show.
constexpr std::string_view kLayersWithParts = R"((x: i8[1,3,37,30])
  image = tosa.reshape(tosa.transpose(tosa.reshape(x, [3,1110]), [1,0]), [1,37,15,6])
  a = tosa.conv2d(image, i8[8,5,2,6]{random 1}, i32[1]{9}, [2,1], [2,1], [2,0], input_zero: 3)
  stem = tosa.table(tosa.rescale(a, [1073741824], [39], 0, -5, i8), i8[256]{random 2})
  b = tosa.depthwise_conv2d(stem, i8[3,3,8,1]{random 3}, i32[1]{0}, [1,1], [2,1], [2,1], [2,1], input_zero: -5)
  branch = tosa.rescale(b, [1073741824], [38], 0, 0, i8)
  sum = tosa.add(tosa.rescale(stem, [1073741824], [20], -5, 0, i32), tosa.rescale(branch, [1500000000], [21], 0, 0, i32))
  block = tosa.clamp(tosa.rescale(sum, [1073741824], [41], 0, 0, i8), -100, 127)
  gates = tosa.rescale(i8[1,19,1,8]{random 4}, [1073741824], [30], 0, 0, i32)
  gated = tosa.rescale(tosa.mul(tosa.rescale(block, [1073741824], [30], 0, 0, i32), gates), [1073741824], [37], 0, 0, i8)
  both = tosa.concat([tosa.avg_pool2d(gated, [3,3], [1,1], [1,1], [1,1]), tosa.negate(block)], 3)
  shifted = tosa.slice(tosa.pad(both, [0,0,1,0], [0,0,0,2], 7), [0,2,0,1], [1,17,15,16])
  -> tosa.max_pool2d(shifted, [3,3], [2,2], [1,1], [1,1]))";

/// Large in the middle, and small at both ends.
constexpr std::string_view kBulgingLayers = R"((x: i8[1,48,48,4])
  a = tosa.rescale(tosa.conv2d(x, i8[32,3,3,4]{random 1}, i32[1]{0}, [1,1], [1,1], [1,1]), [1073741824], [39], 0, 0, i8)
  b = tosa.rescale(tosa.depthwise_conv2d(a, i8[3,3,32,1]{random 2}, i32[1]{0}, [1,1], [1,1], [1,1]), [1073741824], [38], 0, 0, i8)
  sum = tosa.add(tosa.rescale(a, [1073741824], [20], 0, 0, i32), tosa.rescale(b, [1500000000], [21], 0, 0, i32))
  -> tosa.max_pool2d(tosa.rescale(sum, [1073741824], [41], 0, 0, i8), [3,3], [3,3]))";

struct PatchBench {
  explicit PatchBench(std::string_view text) : graph(Toolchain::shipped().parse(text)) {}

  /// The passes from `first` up to `end`, in rows of one height.
  Stage stage(std::size_t first, std::size_t end, std::int64_t height, std::int64_t columns) {
    const std::vector<ChipPass> passes = chip_passes_of(graph, engine);
    Stage made{.columns = columns};
    end = std::min(end, passes.size());
    for (std::size_t i = first; i < end; ++i) std::ranges::copy(passes[i].nodes, std::back_inserter(made.nodes));
    for (std::int64_t left = graph.type(passes[end - 1].result).dim(1); left > 0; left -= height)
      made.heights.push_back(std::min(left, height));
    return made;
  }

  Graph check_same_bytes(const std::vector<Stage>& stages) const {
    const std::optional<Graph> patched = cut_into_patches(graph, stages, target, engine);
    REQUIRE(patched);
    verify(*patched);
    CHECK(patched->live_nodes() > graph.live_nodes());
    const std::vector<Tensor> inputs = inputs_of(graph);
    const std::vector<Tensor> wanted = evaluate(graph, inputs);
    CHECK_FALSE(wanted.front().is_splat());
    CHECK((evaluate(*patched, inputs) == wanted));
    return *patched;
  }

  Graph graph;
  const Target& target = Toolchain::shipped().target("ethos-u55");
  Engine engine{Toolchain::shipped().library, target.capabilities};
};

TEST_CASE("patches of any size give the bytes of the whole") {
  PatchBench bench(kLayersWithParts);
  for (const std::int64_t height : {1, 2, 4, 9}) {
    for (const std::int64_t columns : {1, 3, 8}) {
      CAPTURE(height);
      CAPTURE(columns);
      if (height < 9 || columns > 1) bench.check_same_bytes({bench.stage(1, SIZE_MAX, height, columns)});
    }
  }
}

TEST_CASE("a stage reads the bands of the one before it, or those are put together") {
  PatchBench bench(kLayersWithParts);
  for (const std::int64_t height : {1, 3, 7}) {
    for (const bool reads_bands : {false, true}) {
      CAPTURE(height);
      std::vector<Stage> stages{bench.stage(1, 2, 5, 1), bench.stage(2, 5, height, 2), bench.stage(5, SIZE_MAX, 2, 3)};
      stages[0].keeps_bands = stages[1].keeps_bands = true;
      stages[1].reads_bands = stages[2].reads_bands = reads_bands;
      bench.check_same_bytes(stages);
    }
  }
}

TEST_CASE("a plan has patches only if it needs them, and no tensor past its limit") {
  PatchBench bench(kBulgingLayers);
  PatchPlanner planner(bench.graph, bench.engine);
  constexpr std::int64_t kOneLayer = 48 * 48 * 32;
  CHECK(planner.stages_within(3 * kOneLayer).empty());
  const std::int64_t least = planner.least_bytes();
  CHECK(least < kOneLayer / 2);
  for (const std::int64_t limit : {least, 2 * least, kOneLayer}) {
    const Graph patched = bench.check_same_bytes(planner.stages_within(limit));
    for (const NodeId node : topological_order(patched)) {
      for (const ValueId value : patched.results(node)) CHECK(patched.type(value).size() < limit);
    }
  }
  CHECK(planner.stages_within(48 * 48 * 4).empty());
}

TEST_CASE("no patch is planned that would read nothing but padding") {
  PatchBench bench(R"((x: i8[1,40,40,4])
    a = tosa.rescale(tosa.conv2d(x, i8[32,1,1,4]{random 1}, i32[1]{0}), [1073741824], [38], 0, 0, i8)
    b = tosa.negate(tosa.pad(a, [0,9,0,0], [0,0,9,0], 5))
    -> tosa.max_pool2d(b, [1,1], [3,3]))");
  PatchPlanner planner(bench.graph, bench.engine);
  for (const Stage& stage : planner.stages_within(planner.least_bytes())) {
    for (const NodeId node : stage.nodes) CHECK(bench.graph.op(node).name != "tosa.pad");
  }
  PatchCosts costs(bench.graph, bench.engine);
  CHECK(costs.earliest_start(4) == 3);
}

TEST_CASE("the host computes the hungriest branch first, if that makes its arena smaller") {
  const Graph graph = graph_of("(x: f32[4]) -> concat([repeat(x, [64]), sum(repeat(x, [256]), [0])], 0)");
  constexpr std::int64_t kLargeRepeat = 4096;
  CHECK(plan_memory(graph).arena_bytes > kLargeRepeat + 1024);
  CHECK(plan_memory(graph, {}, {}, true).arena_bytes < kLargeRepeat + 1024);

  const Graph even = graph_of("(x: f32[4]) -> add(neg(x), abs(exp(x)))");
  CHECK((plan_memory(even, {}, {}, true).order == plan_memory(even).order));
}

}  // namespace
}  // namespace rewrite::testing
