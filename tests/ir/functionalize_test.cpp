// In-place ops: every reader must see what it would in PyTorch.
#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {
namespace {

/// The strides of the result of each op with this name, and its offset.
struct Laid {
  std::string_view op;
  Shape strides;
  std::int64_t offset = 0;
};

/// `x` holds 1 to 6 in two rows, and `y` is a copy of it.
Graph functional(std::string_view body, std::initializer_list<Laid> laid = {}) {
  Toolchain& tools = Toolchain::shipped();
  Graph graph = tools.parse("(x: f32[2,3] = {1, 2, 3, 4, 5, 6}) y = aten.clone(x) " + std::string(body));
  StorageLayouts layouts;
  for (const NodeId node : topological_order(graph)) {
    for (const Laid& each : laid) {
      if (graph.op(node).name != each.op) continue;
      layouts.strides[graph.result(node)] = each.strides;
      layouts.offsets[graph.result(node)] = each.offset;
    }
  }
  graph = functionalize(std::move(graph), layouts, tools.library.ops());
  verify(graph);
  for (const NodeId node : topological_order(graph)) CHECK(!graph.op(node).has(Trait::InPlace));
  return graph;
}

/// The elements of each output, with `|` between outputs, and the name of the input that one updates.
std::string functional_results(std::string_view body, std::initializer_list<Laid> laid = {}) {
  const Graph graph = functional(body, laid);
  const std::vector<Tensor> results = evaluate(graph, inputs_of(graph));
  std::string text;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (i > 0) text += " |";
    if (const auto updated = graph.outputs()[i].updates) text += " " + graph.inputs()[*updated].name + " =";
    for (std::int64_t at = 0; at < results[i].size(); ++at) text += fmt::format(" {}", results[i].at(at).real());
  }
  return text.substr(1);
}

/// `y` after its view has been multiplied by -1.
std::string negated_through(std::string_view view) {
  return functional_results(fmt::format("w = aten.neg_({}) -> y", view));
}

TEST_CASE("functionalize: einsum is a view only when it merely rearranges") {
  CHECK(functional_results(R"(t = aten.einsum("ij->ji", [y]) w = aten.zero_(aten.select.int(t, 0, 1)) -> y)") ==
        "1 0 3 4 0 6");
  CHECK(functional_results(R"(t = aten.einsum("ij->j", [y]) w = aten.zero_(t) -> y)") == "1 2 3 4 5 6");
  CHECK(functional_results(R"(t = aten.einsum("ij,ij->ij", [y, y]) w = aten.zero_(t) -> y)") == "1 2 3 4 5 6");
}

TEST_CASE("functionalize: a write through a view reaches the tensor") {
  CHECK(negated_through("y") == "-1 -2 -3 -4 -5 -6");
  CHECK(negated_through("aten.select.int(y, 0, -1)") == "1 2 3 -4 -5 -6");
  CHECK(negated_through("aten.slice.Tensor(y, 1, 0, 3, 2)") == "-1 2 -3 -4 5 -6");
  CHECK(negated_through("aten.slice.Tensor(y, 1, 2, 1)") == "1 2 3 4 5 6");
  CHECK(negated_through("aten.select.int(aten.permute(y, [1,0]), 0, 1)") == "1 -2 3 4 -5 6");
  CHECK(negated_through("aten.slice.Tensor(aten.reshape(y, [-1]), 0, 2, 4)") == "1 2 -3 -4 5 6");
  CHECK(negated_through("aten.select.int(aten.select.int(y, 1, 2), 0, 0)") == "1 2 -3 4 5 6");
  CHECK(negated_through("aten.unbind.int(y, 1)[2]") == "1 2 -3 4 5 -6");
  CHECK(negated_through("aten.diagonal(y, 1)") == "1 -2 3 4 5 -6");
  CHECK(negated_through("aten.as_strided(y, [2,2], [1,3], 1)") == "1 -2 -3 4 -5 -6");
  CHECK(negated_through("aten.select.int(aten.expand(y, [4,2,3]), 0, 3)") == "-1 -2 -3 -4 -5 -6");
}

TEST_CASE("functionalize: a write through a permutation is undone in the right direction") {
  CHECK(functional_results(
            "w = aten.copy_(aten.permute(aten.view(y, [1,2,3]), [2,0,1]), f32[3,1,2]{1, 2, 3, 4, 5, 6}) -> y") ==
        "1 3 5 2 4 6");
}

TEST_CASE("functionalize: earlier views see a write, and earlier results don't") {
  CHECK(functional_results(R"(
    column = aten.select.int(y, 1, 0)
    before = aten.neg(column)
    row = aten.select.int(y, 0, 1)
    same = aten.fill_.Scalar(row, 9)
    between = aten.neg(column)
    again = aten.add_.Tensor(column, 10)
    -> before, between, column, same, y)") == "-1 -4 | -1 -9 | 11 19 | 19 9 9 | 11 2 3 19 9 9");
}

TEST_CASE("functionalize: an operand that overlaps the written part is read first") {
  CHECK(
      functional_results(
          "w = aten.add_.Tensor(aten.select.int(y, 0, 0), aten.select.int(y, 0, 1)) u = aten.mul_.Tensor(w, w) -> y") ==
      "25 49 81 4 5 6");
}

TEST_CASE("functionalize: what PyTorch copies is not written back") {
  const Laid transposed{"aten.permute", {1, 3}};
  for (const char* copy : {"aten.reshape(aten.permute(y, [1,0]), [6])", "aten.contiguous(aten.permute(y, [1,0]))"})
    CHECK(functional_results(fmt::format("w = aten.neg_({}) -> w, y", copy), {transposed}) ==
          "-1 -4 -2 -5 -3 -6 | 1 2 3 4 5 6");
  CHECK(negated_through("aten.to.dtype(y, f64)") == "1 2 3 4 5 6");
  CHECK(negated_through("aten.to.dtype(y, f32, copy: true)") == "1 2 3 4 5 6");
  CHECK(negated_through("aten.to.dtype(y, f32)") == "-1 -2 -3 -4 -5 -6");
  CHECK(functional_results("w = aten.neg_(aten.reshape(aten.permute(y, [1,0]), [3,1,2])) -> y",
                           {transposed, {"aten.reshape", {1, 1, 3}}}) == "-1 -2 -3 -4 -5 -6");
}

TEST_CASE("functionalize: as_strided addresses memory") {
  CHECK(functional_results("-> aten.as_strided(aten.permute(y, [1,0]), [3], [1])", {{"aten.permute", {1, 3}}}) ==
        "1 2 3");
  CHECK(functional_results("-> aten.as_strided(aten.slice.Tensor(aten.view(y, [6]), 0, 1), [2], [1], 2)",
                           {{"aten.slice.Tensor", {1}, 1}}) == "3 4");
  check_contains(error_of([] {
                   functional("-> aten.as_strided(aten.select.int(y, 1, 0), [2], [1])", {{"aten.select.int", {3}}});
                 }),
                 "call .contiguous() before it");
}

TEST_CASE("functionalize: a written input is updated once") {
  CHECK(functional_results("w = aten.zero_(aten.select.int(x, 0, 0)) -> y") == "1 2 3 4 5 6 | x = 0 0 0 4 5 6");
  CHECK(functional_results("w = aten.neg_(x) -> x = w") == "x = -1 -2 -3 -4 -5 -6");
  CHECK(functional("w = aten.neg_(y) -> w").outputs().size() == 1);
}

TEST_CASE("functionalize: an in-place op keeps its operand's dtype and shape") {
  const Graph graph = functional("h = aten.to.dtype(y, f16) w = aten.add_.Tensor(h, x) -> h");
  CHECK(to_string(graph.type(graph.value_of(graph.outputs().front()))) == "f16[2,3]");
  check_contains(error_of([] { functional("w = aten.add_.Tensor(aten.select.int(y, 0, 0), x) -> w"); }),
                 "can't change its operand's shape");
}

TEST_CASE("functionalize: `out` is written, and its old contents are not read") {
  CHECK(functional_results(
            "w = aten.add.Tensor__out(aten.select.int(x, 0, 0), 10, out: aten.select.int(y, 0, 1)) -> w, y") ==
        "11 12 13 | 1 2 3 11 12 13");
}

}  // namespace
}  // namespace rewrite::testing
