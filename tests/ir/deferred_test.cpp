// Weights that are computed a piece at a time.
#include "ir/eval/defer.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

std::string streamed(const Bytes& bytes) {
  std::string text;
  for (const Bytes& piece : bytes.pieces()) text += piece.peek(0, piece.size()).text();
  return text;
}

TEST_CASE("deferred: bytes are held only once their address is asked for") {
  const std::string letters = "abcdefghijklmn";
  const auto make = [&](std::size_t first, std::size_t last) {
    return Bytes(letters.substr(2 * first, 2 * (last - first)));
  };
  const Bytes computed = Bytes::computed({.rows = 7, .row_bytes = 2, .rows_at_once = 3, .depth = 1, .make = make});
  const Bytes joined = Bytes::joined({Bytes("<"), Bytes(), computed, Bytes(">")});
  CHECK(computed.pieces().size() == 3);
  CHECK(computed.peek(3, 4).text() == "defg");
  CHECK(joined.peek(13, 3).text() == "mn>");
  CHECK(streamed(joined) == "<" + letters + ">");
  CHECK(computed == Bytes(letters));
  CHECK(computed != Bytes("abcdefghijklmX"));
  CHECK(computed.fingerprint() == Bytes(letters).fingerprint());
  CHECK(computed.is_deferred());
  CHECK(computed.text() == letters);
  CHECK(!computed.is_deferred());
}

TEST_CASE("deferred: folds give what the evaluator gives") {
  for (const std::string_view text : {
           "() -> mul(f32[130,70,3,3]{random 1}, f32[130,1,1,1]{random 2})",
           "() -> mul(f32[300]{random 2}, f32[1,301,300]{random 1})",
           "() -> mul(f32[300,1]{random 2}, f32[1,301]{random 1})",
           "() -> cast(f16[90001]{random 1}, f32)",
           "() -> permute(i8[330,99,3,3]{random 1}, [0,2,3,1])",
           "() -> permute(f32[1,301,299]{random 1}, [0,2,1])",
           "() -> permute(i16[33,1,50,61]{random 1}, [1,2,3,0])",
       }) {
    CAPTURE(text);
    const Graph graph = graph_of(text);
    const NodeId node = graph.producer(graph.value_of(graph.outputs().front()));
    std::vector<Tensor> operands;
    for (const ValueId operand : graph.operands(node)) operands.push_back(*graph.constant(operand));
    const Tensor expected = evaluate_node(graph, node, operands).front();
    const Tensor deferred = defer_node(graph, node, operands);
    REQUIRE(deferred.bytes().is_deferred());
    CHECK((streamed(deferred.bytes()) == expected.bytes().text()));
    CHECK(deferred == expected);
    CHECK(deferred.bytes().fingerprint() == expected.bytes().fingerprint());
    CHECK(!deferred.is_splat());
    CHECK(deferred.bytes().is_deferred());
    CHECK((deferred.bytes().text() == expected.bytes().text()));
  }
}

TEST_CASE("deferred: transposing in squares moves each element to its place") {
  for (const DType dtype : {DType::I8, DType::I16, DType::I32, DType::I64}) {
    const Tensor x = random_tensor(Type(dtype, {67, 2, 9}), 1);
    const Tensor moved = permute(x, {2, 1, 0});
    bool agrees = true;
    for (std::int64_t i = 0; i < x.size(); ++i)
      agrees = agrees && x.at(i) == moved.at((i % 9 * 134) + (i / 9 % 2 * 67) + (i / 18));
    CHECK(agrees);
  }
}

}  // namespace
}  // namespace rewrite::testing
