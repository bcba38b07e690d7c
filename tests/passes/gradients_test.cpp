#include "passes/accuracy/gradients.hpp"

#include <cmath>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/text/parse.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

double dot(const Tensor& a, const Tensor& b) {
  double sum = 0;
  for (std::int64_t i = 0; i < a.size(); ++i) sum += a.at(i).real() * b.at(i).real();
  return sum;
}

/// Holds the gradient for the input against what a small step along one direction does to the probed output.
void check_gradient(const std::string& text) {
  CAPTURE(text);
  static Library library;
  const Graph graph = parse_graph(text, library.ops());
  const ValueId input = graph.inputs().front().value;
  const Tensor x = random_tensor(graph.type(input), 1);
  const Tensor direction = random_tensor(graph.type(input), 2);
  const std::vector<Tensor> outputs = evaluate(graph, std::vector{x});
  const std::vector answers{Answer(graph, 0, outputs)};

  double predicted = NAN;
  Tensor probe;
  const std::vector<Watch> watches{{input, input},
                                   {graph.value_of(graph.outputs()[0]), graph.value_of(graph.outputs()[0])}};
  watch_gradients(graph, watches, {1, [&](std::size_t) { return std::vector{x}; }}, answers, {library, {}},
                  [&](const Sighting& seen) {
                    if (seen.watch == 0) predicted = dot(seen.gradient, direction);
                    if (seen.watch == 1) probe = seen.gradient;
                  });
  constexpr double kStep = 1e-3;
  const auto probed = [&](double step) {
    const Tensor moved = run_op("add", {x, run_op("mul", {direction, Tensor::filled(Type(DType::F32, {}), step)})});
    return dot(evaluate(graph, std::vector{moved}).front(), probe);
  };
  const double measured = (probed(kStep) - probed(-kStep)) / (2 * kStep);
  CHECK(std::abs(measured) > 1e-3);
  CHECK(predicted == doctest::Approx(measured).epsilon(0.01).scale(0.05));
}

TEST_CASE("gradients: pointwise ops, with broadcasting") {
  for (const std::string_view body :
       {"neg(x)", "sub(mean(x, [1]), x)", "mul(x, sum(x, [0]))", "div(x, add(mul(x, x), f32[]{1}))",
        "clamp(x, -1, 0.5)", "where(greater(x, f32[]{0}), exp(x), tanh(x))", "maximum(x, sin(x))", "sigmoid(x)",
        "gelu(x)", "pow(abs(x), f32[3]{1, 2, 3})", "atan2(x, f32[]{2})", "cast(cast(x, f64), f32)"})
    check_gradient(fmt::format("(x: f32[2,3]) -> {}", body));
}

TEST_CASE("gradients: movement and reductions") {
  for (const std::string_view body :
       {"permute(view(x, [4,3,2]), [2,0,1])", "slice(x, 2, 1, 4, 2)", "concat([x, exp(x)], 1)", "repeat(x, [2,1,3])",
        "pad(x, [0,1,2], [1,0,0], 5.0)", "reverse(x, 1)", "take(x, i32[2,2]{0, 2, 2, 1}, 1)",
        "put(x, i32[1]{1}, slice(exp(x), 1, 0, 1), 1)", "amax(x, [2])", "cumsum(x, 2)", "softmax(x, 1)",
        "layer_norm(x, f32[4]{random 3}, none, 1, 1e-5)", "matmul(x, permute(tanh(x), [0,2,1]))",
        "linear(x, f32[5,4]{random 3}, f32[5]{random 4})"})
    check_gradient(fmt::format("(x: f32[2,3,4]) -> {}", body));
}

TEST_CASE("gradients: windows") {
  for (const std::string_view body :
       {"conv(x, f32[6,2,3,2]{random 3}, none, [1,1], [1,0], [1,1], [1,2], 2)",
        "conv(x, f32[3,4,3,3]{random 3}, none, [2,3], [1,0], [0,1], [1,1])",
        "conv(x, f32[2,4,1,1]{random 3}, none, [1,1], [2,0], [0,0], [1,1])",
        "conv_transpose(x, f32[6,2,3,2]{random 3}, none, [2,1], [1,0], [-1,1], [1,1], 2)",
        "avg_pool(x, [3,2], [2,2], [0,0], [0,0])", "max_pool(x, [2,3], [2,3], [0,0], [0,0], [1,1])",
        R"(resize(x, [12,4], "linear", [1,3], [0,0], [2,2]))"})
    check_gradient(fmt::format("(x: f32[1,4,6,7]) -> {}", body));
}

}  // namespace
}  // namespace rewrite
