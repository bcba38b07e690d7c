#include "passes/quantize/quantize.hpp"

#include <cmath>

#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

using Features = std::set<std::string, std::less<>>;

Library& library() {
  static Library shipped;
  return shipped;
}

std::vector<Tensor> random_inputs(const Graph& graph, std::size_t sample) {
  std::vector<Tensor> inputs;
  for (const Input& input : graph.inputs()) {
    const std::uint64_t seed = 100 + (10 * sample) + inputs.size();
    inputs.push_back(input.state ? input.state : random_tensor(graph.type(input.value), seed));
  }
  return inputs;
}

/// A float graph beside its quantized form.
struct Trial {
  explicit Trial(std::string_view text) : original(parse_graph(text, library().ops())) {}

  Trial& run(Features features = {}) {
    features.insert("quantizing");
    const Engine engine{library(), {std::move(features)}};
    const auto at = [&](std::size_t i) { return given.empty() ? random_inputs(original, i) : std::vector{given[i]}; };
    graph = original;
    apply_rules(graph, engine.rules({Phase::Decompose}), engine);
    quantize(graph, engine, {given.empty() ? 8 : given.size(), at}, options);
    verify(graph);
    return *this;
  }

  /// Calibrates a graph of one input on these samples.
  Trial& on(std::initializer_list<std::string_view> samples) {
    for (const std::string_view sample : samples) given.push_back(testing::tensor_of(sample));
    return *this;
  }

  [[nodiscard]] std::vector<NodeId> nodes(std::string_view op) const {
    std::vector<NodeId> found = topological_order(graph);
    std::erase_if(found, [&](NodeId node) { return graph.op(node).name != op; });
    return found;
  }

  /// Those that do anything, in order.
  [[nodiscard]] std::string ops() const {
    std::string names;
    for (const NodeId node : topological_order(graph)) {
      if (graph.operands(node).empty() || graph.result_count(node) == 0) continue;
      const std::string& name = graph.op(node).name;
      names += (names.empty() ? "" : " ") + (name == "quantize" ? "q" : name.starts_with("dequantize") ? "dq" : name);
    }
    return names;
  }

  /// Of the nth `quantize` op.
  [[nodiscard]] double scale(std::size_t n) const { return graph.argument(nodes("quantize").at(n), "scale").real(); }
  [[nodiscard]] std::int64_t zero(std::size_t n) const {
    return graph.argument(nodes("quantize").at(n), "zero").integer();
  }

  /// On the first of the given samples.
  [[nodiscard]] Tensor first_result() const { return evaluate(graph, std::span(given).first(1)).front(); }

  /// Of the first output, on a sample that calibration hasn't seen.
  [[nodiscard]] double snr_db() const {
    const std::vector<Tensor> inputs = random_inputs(original, 50);
    const Tensor exact = evaluate(original, inputs).front();
    const Tensor rounded = evaluate(graph, inputs).front();
    double signal = 0;
    double noise = 0;
    for (std::int64_t i = 0; i < exact.size(); ++i) {
      signal += std::pow(exact.at(i).real(), 2);
      noise += std::pow(exact.at(i).real() - rounded.at(i).real(), 2);
    }
    return 10 * std::log10(signal / noise);
  }

  Graph original;
  Graph graph;
  std::vector<Tensor> given;
  QuantizerOptions options;
};

doctest::Approx about(double value, double share = 1e-6) { return doctest::Approx(value).scale(0).epsilon(share); }

constexpr std::string_view kConvRelu =
    "(x: f32[1,4,12,12]) -> clamp(conv(x, f32[6,4,3,3]{random 1}, f32[6]{random 2}, [1,1], [1,1], [1,1], [1,1]), 0)";

TEST_CASE("quantize: a convolution and its activation get PyTorch's form") {
  Trial trial(kConvRelu);
  CHECK(trial.run().ops() == "q dq dq dq conv clamp q dq");
  CHECK(trial.zero(1) == -128);
  CHECK(trial.snr_db() > 37);

  const Graph& graph = trial.graph;
  const std::vector<NodeId> parameters = trial.nodes("dequantize_channels");
  REQUIRE(parameters.size() == 2);
  CHECK(graph.type(graph.operands(parameters[0])[0]).dtype() == DType::I8);
  CHECK(graph.type(graph.operands(parameters[1])[0]).dtype() == DType::I32);
  for (std::size_t channel = 0; channel < 6; ++channel) {
    CHECK(graph.argument(parameters[1], "scales").reals()[channel] ==
          about(trial.scale(0) * graph.argument(parameters[0], "scales").reals()[channel]));
  }
}

TEST_CASE("quantize: the features choose the scheme") {
  Trial trial(kConvRelu);
  CHECK(trial.run({"per_tensor"}).nodes("dequantize_channels").empty());
  CHECK(trial.snr_db() > 37);

  trial.run({"a16w8"});
  CHECK(trial.graph.argument(trial.nodes("quantize")[1], "min").integer() == -32767);
  CHECK(trial.zero(1) == 0);
  CHECK(trial.snr_db() > 45);
}

TEST_CASE("quantize: a large bias widens the weight's scale instead of overflowing") {
  Trial trial("(x: f32[4,2]) -> linear(x, f32[2,2]{1e-6, 1e-6, 1e-6, -1e-6}, f32[2]{500, -300})");
  CHECK(trial.run({"a16w8"}).snr_db() > 80);
}

TEST_CASE("quantize: the bias makes up for the mean error of the weights") {
  // Each 0.0039 rounds to zero, and together they add 0.117.
  Trial trial("(x: f32[1,4]) -> linear(x, f32[1,4]{1, 0.0039, 0.0039, 0.0039})");
  trial.on({"f32[1,4]{0, 10, 10, 10}"}).run({"a16w8"});
  CHECK(evaluate(trial.graph, trial.given).front().at(0).real() == about(0.117, 1e-3));
}

TEST_CASE("quantize: rounding errors cancel only where the inputs are alike") {
  const auto codes_for = [](std::string_view layer, std::string_view sample) {
    Trial trial(layer);
    trial.on({sample, sample, sample, sample, sample, sample, sample, sample}).run();
    const Tensor codes = *trial.graph.constant(trial.graph.operands(trial.nodes("dequantize_channels")[0])[0]);
    return codes.at(1).integer() + codes.at(2).integer() + codes.at(3).integer();
  };
  const std::string_view conv = "(x: f32[1,1,12]) -> conv(x, f32[1,1,4]{127, 0.3, 0.4, 0.3}, none, [1], [0], [0], [1])";
  CHECK(codes_for(conv, "f32[1,1,12]{-5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6}") == 1);
  CHECK(codes_for(conv, "f32[1,1,12]{-1, -1, 1, 1, -1, -1, 1, 1, -1, -1, 1, 1}") == 0);
  const std::string_view linear = "(x: f32[4,4]) -> linear(x, f32[1,4]{127, 0.3, 0.4, 0.3})";
  CHECK(codes_for(linear, "f32[4,4]{0, 1, 1, 1, 0, -1, -1, -1, 0, 2, 2, 2, 0, -2, -2, -2}") == 1);
  CHECK(codes_for(linear, "f32[4,4]{0, 1, 1, 1, 0, 1, -1, -1, 0, -1, 1, -1, 0, -1, -1, 1}") == 0);
}

TEST_CASE("quantize: no correction swamps the quiet bands of a spectrum") {
  Trial trial("(x: f32[4,2]) -> linear(x, f32[1,2]{1, 0.0039})");
  trial.on({"f32[4,2]{0.01, 0, 0.01, 0, 0.01, 0, 0, 100}"}).run({"a16w8"});
  CHECK(evaluate(trial.graph, trial.given).front().at(0).real() == about(0.01, 0.2));
}

TEST_CASE("quantize: a function of one value has no scales inside") {
  CHECK(Trial("(x: f32[64]) -> mul(x, sigmoid(add(x, f32[]{3})))").run().ops() == "q dq add sigmoid mul q dq");
  CHECK(Trial("(x: f32[64]) -> where(greater(x, f32[]{0}), x, exp(x))").run().ops() == "q dq greater exp where q dq");
  CHECK(Trial("(x: f32[64], y: f32[64]) -> mul(tanh(x), y)").run().ops() == "q dq tanh q dq q dq mul q dq");
  CHECK(Trial("(x: f32[64]) -> greater(abs(x), f32[]{1})").run().ops() == "q dq abs q dq dq greater");
}

TEST_CASE("quantize: a table's input reaches only as far as its result changes") {
  Trial trial("(x: f32[3]) -> tanh(x)");
  CHECK(trial.on({"f32[3]{-50.5, 0.5, 40}"}).run().scale(0) * 255 == about(8.4, 0.05));

  Trial steep("(x: f32[2]) -> rsqrt(add(x, f32[]{1e-5}))");
  CHECK(steep.on({"f32[2]{1.5, 4}"}).run().scale(0) * 255 == about(4));
}

TEST_CASE("quantize: a table's input is rounded to the right side of its jumps") {
  Trial trial("(x: f32[2000]) -> round(x)");
  CHECK(trial.run().snr_db() > 25);

  Trial step("(x: f32[500]) -> cast(greater(x, f32[]{0.7}), f32)");
  CHECK(step.run().snr_db() > 18);
}

TEST_CASE("quantize: a table's input has a code where its function is steepest") {
  Trial clamped("(x: f32[6]) -> reciprocal(x)");
  clamped.on({"f32[6]{0.1, 0.1, 0.1, 0.1, 0.83, 2.68}"}).run();  // min/max puts 0.1 midway between two codes
  CHECK(clamped.first_result().at(0).real() == about(10, 0.004));

  Trial spaced("(x: f32[5]) -> sin(x)");
  spaced.on({"f32[5]{0, 1000, 2000, 3000, 7000}"}).run();
  CHECK(spaced.first_result().at(1).real() == about(std::sin(1000), 0.01));
  CHECK(spaced.first_result().at(3).real() == about(std::sin(3000), 0.03));
}

TEST_CASE("quantize: a table doesn't read zero for values that only round to it") {
  Trial above("(x: f32[4]) -> acosh(x)");
  above.on({"f32[4]{100, 500, 1000, 1e6}"}).run();
  CHECK(above.first_result().at(1).real() == about(std::acosh(500), 0.01));

  Trial below("(x: f32[4]) -> asinh(x)");
  below.on({"f32[4]{-100, -500, -1000, -1e6}"}).run();
  CHECK(below.first_result().at(1).real() == about(std::asinh(-500), 0.01));

  Trial reaching("(x: f32[4]) -> sqrt(x)");
  reaching.on({"f32[4]{0, 500, 1000, 1e6}"}).run();
  CHECK(reaching.first_result().at(0).real() == 0);
}

TEST_CASE("quantize: a gentle function leaves its input's grid alone") {
  Trial trial("(x: f32[1000]) -> sin(x)");
  Trial plain("(x: f32[1000]) -> view(x, [10,100])");
  trial.options.method = plain.options.method = RangeMethod::MinMax;
  CHECK(trial.run().scale(0) == plain.run().scale(0));
  CHECK(trial.ops() == "q dq sin q dq");
}

TEST_CASE("quantize: the ends of a grid don't leave a function's domain") {
  Trial trial("(x: f32[2]) -> asin(x)");
  trial.on({"f32[2]{-0.999, 0.999}"}).run();
  const Tensor result = trial.first_result();
  CHECK(result.at(0).real() == about(-1.526, 0.06));
  CHECK(result.at(1).real() == about(1.526, 0.06));
}

TEST_CASE("quantize: moving data keeps the grid, which holds only what is kept") {
  Trial trial("(x: f32[4]) -> view(slice(x, 0, 0, 2), [1,2])");
  trial.on({"f32[4]{0.5, 2.55, -100, 100}"}).run();
  for (std::size_t i = 0; i < 3; ++i) CHECK(trial.scale(i) == about(0.01));

  Trial shared("(x: f32[4]) -> slice(x, 0, 0, 2), neg(x)");
  CHECK(shared.on({"f32[4]{0.5, 2.55, 0, 25.5}"}).run().scale(1) == about(0.1));
}

TEST_CASE("quantize: the rows of an embedding that no sample picks still fit") {
  Trial trial("(i: i32[1]) -> take(f32[2]{0.5, 25.5}, i, 0)");
  CHECK(trial.on({"i32[1]{0}"}).run().scale(0) == about(0.1));
}

TEST_CASE("quantize: the parts of a concatenation share a grid") {
  Trial trial("(x: f32[64], y: f32[64]) -> concat([x, exp(y)], 0)");
  CHECK(trial.run().ops() == "q dq q dq exp q dq concat q dq");
  CHECK(trial.scale(0) == trial.scale(2));
  CHECK(trial.scale(0) == trial.scale(3));
  CHECK(trial.scale(0) != trial.scale(1));
}

TEST_CASE("quantize: what is quantized already stays as it is") {
  Trial trial(
      "(x: f32[2,3]) y = dequantize(quantize(x, 0.02, 1, -128, 127, i8), 0.02, 1)"
      "  z = linear(y, dequantize(i8[4,3]{random 1}, 0.01, 0), dequantize(i32[4]{random 2}, 2e-4, 0))"
      "-> dequantize(quantize(clamp(z, 0), 0.05, -128, -128, 127, i8), 0.05, -128)");
  CHECK(print_graph(trial.run().graph) == print_graph(trial.original));
}

TEST_CASE("quantize: nodes that aren't selected stay float") {
  Trial trial("(x: f32[8,8]) y = cumsum(x, 0) -> cumsum(sum(y, [0]), 1), exp(y)");
  trial.options.selects = [&](NodeId node) { return trial.graph.op(node).name == "sum"; };
  CHECK(trial.run().ops() == "cumsum q dq sum q dq cumsum exp");
  CHECK(trial.graph.producer(trial.graph.operands(trial.nodes("exp")[0])[0]) == trial.nodes("cumsum")[0]);
}

TEST_CASE("quantize: attention masks cost no precision") {
  for (const std::string mask : {"-inf", "-3.4e38", "-1e9", "-1e4"}) {
    CAPTURE(mask);
    Trial trial("(x: f32[64,4]) -> softmax(add(x, f32[4]{0, 0, " + mask + ", 0}), 1)");
    CHECK(trial.run().snr_db() > 33);
    CHECK(evaluate(trial.graph, random_inputs(trial.graph, 50)).front().at(2).real() == 0);
  }
}

TEST_CASE("quantize: composite ops are split, and stay accurate") {
  CHECK(Trial("(x: f32[16,32]) -> layer_norm(x, f32[32]{random 1}, f32[32]{random 2}, 1, 1e-5)").run().snr_db() > 35);
  CHECK(Trial("(x: f32[16,32]) -> log_softmax(x, 1)").run().snr_db() > 40);
  CHECK(Trial("(x: f32[16,32], y: f32[32]) -> div(x, exp(y))").run().snr_db() > 30);
}

TEST_CASE("quantize: a norm's variance gets 16 bits only if rows differ widely") {
  const auto wide_values = [](Trial& trial) {
    const std::vector<NodeId> all = trial.run({"int16"}).nodes("quantize");
    return std::count_if(all.begin(), all.end(),
                         [&](NodeId node) { return trial.graph.argument(node, "dtype").dtype() == DType::I16; });
  };
  Trial even("(x: f32[2,64]) -> layer_norm(x, none, none, 1, 1e-5)");
  CHECK(wide_values(even) == 0);

  Trial uneven("(x: f32[2,64]) -> layer_norm(mul(x, f32[2,1]{1, 20}), none, none, 1, 1e-5)");
  CHECK(wide_values(uneven) > 0);
  const double with_16_bits = uneven.snr_db();
  CHECK(with_16_bits > uneven.run().snr_db() + 3);
}

TEST_CASE("quantize: awkward values give a usable grid") {
  CHECK(Trial("(x: f32[3]) -> neg(x)").on({"f32[3]{nan, inf, 2.55}"}).run().scale(0) == about(0.01));
  CHECK(Trial("(x: f32[2]) -> neg(x)").on({"f32[2]{0, 0}", "f32[2]{0, 0}"}).run().scale(0) > 0);
  CHECK(Trial("(x: f32[2]) -> neg(x)").on({"f32[2]{1e-44, 0}"}).run().scale(0) > 1e-9);
  CHECK(Trial("(x: f32[0,2]) -> neg(x)").run().scale(0) > 0);
}

TEST_CASE("quantize: integers stay exact") {
  Trial trial("(x: f32[3]) -> neg(x)");
  trial.on({"f32[3]{-3, 1, 8}"}).run();
  const Tensor result = evaluate(trial.graph, trial.given).front();
  for (int i = 0; i < 3; ++i) CHECK(result.at(i).real() == about(-trial.given[0].at(i).real()));
}

TEST_CASE("quantize: integers are exact to the last bit, as a `floor` after them needs") {
  for (int most = 1; most <= 255; ++most) {
    Trial trial("(x: f32[2]) -> view(x, [1,2])");
    const Tensor result = trial.on({fmt::format("f32[2]{{1, {}}}", most)}).run().first_result();
    CHECK(result.at(0).real() == 1);
    CHECK(result.at(1).real() == most);
  }
}

TEST_CASE("quantize: the histogram clips an outlier, and leaves room where samples differ") {
  Trial outlier("(x: f32[1000000]) -> view(x, [1000,1000])");
  outlier.given = {random_tensor(Type(DType::F32, {1000000}), 1, 0, 1)};
  outlier.given[0].set(0, 2.55);
  // 1e6 * (bound / 255)^2 / 12 + 4 * (2.55 - bound)^2 is least at 1.93.
  CHECK(outlier.run().scale(0) * 255 == about(1.93, 0.02));
  outlier.options.method = RangeMethod::MinMax;
  CHECK(outlier.run().scale(0) == about(0.01));

  Trial few("(x: f32[1]) -> neg(x)");
  CHECK(few.on({"f32[1]{1.5}", "f32[1]{2.55}", "f32[1]{2}"}).run().scale(0) > 0.013);
}

TEST_CASE("quantize: state carries from sample to sample, and keeps one grid") {
  Trial trial("(x: f32[1]) -> x");
  Graph& graph = trial.original = Graph();
  const Tensor start = testing::tensor_of("f32[1]{0}");
  const ValueId x = graph.add_input("x", start.type());
  const ValueId total = graph.add_input("total", start.type(), start);
  graph.add_output(graph.apply(builtin_op("add"), {total, x}), 1);
  trial.graph = graph;
  const Samples samples{10, [&](std::size_t) { return std::vector{testing::tensor_of("f32[1]{0.255}"), start}; }};
  quantize(trial.graph, {library(), {}}, samples, {.method = RangeMethod::MinMax});
  CHECK(trial.scale(0) == about(0.01));
  CHECK(trial.scale(2) == trial.scale(0));
}

TEST_CASE("quantize: progress counts up to its total, and no samples is an error") {
  Trial trial(kConvRelu);
  std::size_t calls = 0;
  std::size_t announced = 0;
  trial.options.progress = [&](std::string_view task, std::size_t done, std::size_t total) {
    CHECK(task == "calibrating");
    CHECK(done == calls++);
    announced = total;
  };
  trial.run();
  CHECK(calls == announced + 1);

  testing::check_contains(testing::error_of([&] { quantize(trial.original, {library(), {}}, {}, {}); }), "no samples");
}

}  // namespace
}  // namespace rewrite
