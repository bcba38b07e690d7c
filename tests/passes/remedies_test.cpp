// What the quantizer does for a model that 8 bits would ruin. Each figure is that of the lowered program on a fresh
// sample.
#include <cmath>
#include <set>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/order.hpp"
#include "ir/text/parse.hpp"
#include "passes/pipeline.hpp"
#include "targets/catalog.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

/// A constant whose first `large` entries are `high`, and whose others are `low`.
std::string uneven(std::string_view shape, int count, int large, double high, double low) {
  std::string text = fmt::format("f32{}{{", shape);
  for (int i = 0; i < count; ++i) text += fmt::format("{}{}", i > 0 ? ", " : "", i < large ? high : low);
  return text + "}";
}

struct Patient {
  explicit Patient(const std::string& text) : graph(parse_graph(text, library().ops())) {
    options.quantize = Scheme::Int8;
    options.calibration = [this] { return Samples{16, [this](std::size_t i) { return sample(i); }}; };
  }

  static Library& library() {
    static Library shipped;
    return shipped;
  }

  [[nodiscard]] std::vector<Tensor> sample(std::size_t i) const {
    std::vector<Tensor> inputs;
    for (const Type type : graph.input_types()) inputs.push_back(random_tensor(type, (10 * i) + inputs.size()));
    inputs.front() = shaped(inputs.front());
    return inputs;
  }

  /// Of `count` columns of the output from `first` on, or of all of it.
  double run(const std::string& target = "ethos-u85-256", std::int64_t first = 0, std::int64_t count = 0) {
    static TargetCatalog catalog(library());
    compiled = compile(graph, library(), catalog.find(target), catalog.find("host"), options);
    CHECK(compiled.host_ops.empty());
    CHECK(accuracy().remedies.obstacle == "");
    const auto part = [&](const Tensor& all) {
      return count == 0 ? all : slice(all, all.type().rank() - 1, first, first + count);
    };
    const Tensor exact = part(evaluate(graph, sample(99)).front());
    const Tensor got = part(evaluate(compiled.program, sample(99)).front());
    double signal = 0;
    double noise = 0;
    for (std::int64_t i = 0; i < exact.size(); ++i) {
      signal += std::pow(exact.at(i).real(), 2);
      noise += std::pow(exact.at(i).real() - got.at(i).real(), 2);
    }
    return 10 * std::log10(signal / noise);
  }

  [[nodiscard]] Accuracy accuracy() const { return compiled.accuracy.value_or(Accuracy{NAN}); }

  Graph graph;
  std::function<Tensor(const Tensor&)> shaped = [](const Tensor& x) { return x; };
  CompileOptions options;
  Compiled compiled;
};

/// Two layers whose channels between them differ a hundredfold, and all matter alike.
std::string uneven_layers(std::string_view activation, double high = 30) {
  return fmt::format(R"((x: f32[1,8,12,12])
    y = conv(x, mul(f32[32,8,1,1]{{random 1}}, {}), none, [1,1], [0,0], [0,0], [1,1])
    z = conv({}, mul(f32[32,1,3,3]{{random 2}}, {}), none, [2,2], [1,1], [1,1], [1,1], 32)
    -> conv(z, f32[4,32,1,1]{{random 3}}, none, [1,1], [0,0], [0,0], [1,1]))",
                     uneven("[32,1,1,1]", 32, 8, high, high / 100), activation, uneven("[32,1,1,1]", 32, 8, 0.01, 1));
}

TEST_CASE("remedies: channels are equalized across a ReLU, bounded or not, at no cost") {
  for (const auto& [activation, high] : {std::pair("clamp(y, 0)", 30.0), std::pair("clamp(y, 0, 6)", 0.5)}) {
    Patient patient(uneven_layers(activation, high));
    patient.options.precision.max_cost = 1;
    CHECK(patient.run() > 30);
    CHECK(patient.accuracy().remedies.plain_snr_db < 10);
    CHECK(patient.accuracy().remedies.equalized > 0);
    CHECK(patient.accuracy().widened.empty());
  }
}

TEST_CASE("remedies: channels get groups where no factor passes, unless that is forbidden") {
  Patient patient(uneven_layers("mul(y, sigmoid(y))"));
  CHECK(patient.run("TOSA-1.0+INT") > 25);
  CHECK(patient.accuracy().remedies.grouped.size() == 1);
  patient.options.precision.max_cost = 1;
  CHECK(patient.run("TOSA-1.0+INT") < 10);
  CHECK(patient.compiled.warnings.size() == 1);
}

TEST_CASE("remedies: two tables with a depthwise convolution between them share an order of channels") {
  Patient patient(fmt::format(R"((x: f32[1,8,10,10])
    shuffle = view(permute(view(iota(32, i32), [2,16]), [1,0]), [32])
    a = conv(x, take(mul(f32[32,8,1,1]{{random 1}}, {}), shuffle, 0), none, [1,1], [0,0], [0,0], [1,1])
    b = conv(gelu(a), mul(take(mul(f32[32,1,3,3]{{random 2}}, {}), shuffle, 0), {}), none, [1,1], [1,1], [1,1], [1,1], 32)
    c = gelu(b)
    gate = sigmoid(conv(mean(c, [2,3]), f32[32,32,1,1]{{random 4 in 0..0.001}}, none, [1,1], [0,0], [0,0], [1,1]))
    -> conv(mul(c, gate), mul(f32[4,32,1,1]{{random 3}}, {}), none, [1,1], [0,0], [0,0], [1,1]))",
                              uneven("[32,1,1,1]", 32, 16, 30, 0.3), uneven("[32,1,1,1]", 32, 16, 0.01, 1),
                              uneven("[32,1,1,1]", 32, 16, 30, 0.3), uneven("[1,32,1,1]", 32, 16, 0.01, 1)));
  CHECK(patient.run("TOSA-1.0+INT") > 20);
  CHECK(patient.accuracy().remedies.plain_snr_db < 6);
  CHECK(patient.accuracy().remedies.grouped.size() == 2);
}

TEST_CASE("remedies: the offset of a channel goes into the next bias") {
  Patient patient(R"((x: f32[16,4])
    -> linear(linear(x, f32[4,4]{random 1}, f32[4]{4000, 0, 0, 0}), f32[2,4]{0.5, 1, -2, 1, 0, 2, 1, -1}, f32[2]{-2000, 0}))");
  CHECK(patient.run() > 30);
  CHECK(patient.accuracy().remedies.plain_snr_db < 6);
  CHECK(patient.accuracy().widened.empty());
}

TEST_CASE("remedies: a stream with an outlier is rotated, whether a layer or the caller reads its last norm") {
  for (const std::string_view ending : {"linear(last, f32[8,64]{random 9})", "last"}) {
    for (const std::string_view norm : {"layer_norm({}, {}, f32[64]{{0.01}}, 1, 1e-5)", "rms_norm({}, {}, 1, 1e-5)"}) {
      const auto normed = [&](std::string_view x) {
        return fmt::format(fmt::runtime(norm), x, uneven("[64]", 64, 1, 0.01, 1));
      };
      std::string text = fmt::format("(x: f32[1,16,8]) s0 = linear(x, mul(f32[64,8]{{random 1}}, {}))\n",
                                     uneven("[64,1]", 64, 1, 30, 1));
      for (int i = 0; i < 3; ++i)
        text += fmt::format("s{} = add(s{}, linear({}, f32[64,64]{{random {}}}))\n", i + 1, i,
                            normed(fmt::format("s{}", i)), i + 2);
      Patient patient(text + fmt::format("last = {} -> {}", normed("s3"), ending));
      patient.options.precision.max_cost = 1;
      INFO(norm, ending);
      const double figure = patient.run();
      CHECK(patient.accuracy().remedies.rotated == 1);
      CHECK(figure > patient.accuracy().remedies.plain_snr_db + 6);
    }
  }
}

TEST_CASE("remedies: unlike parts of a concatenation get unlike scales") {
  Patient patient(fmt::format(R"((a: f32[16,8], b: f32[16,8])
    -> linear(concat([a, b], 1), mul(f32[8,16]{{random 1}}, {})))",
                              uneven("[16]", 16, 8, 0.003, 1)));
  patient.shaped = [](const Tensor& x) { return run_op("mul", {x, testing::tensor_of("f32[]{300}")}); };
  CHECK(patient.run() > 33);
  CHECK(patient.accuracy().remedies.scaled_on_host == 0);
}

TEST_CASE("remedies: a small part of an output is judged by itself, and the host scales it if it may") {
  for (const std::string_view joined : {"concat([mul(slice(y, 1, 0, 4), f32[]{640}), slice(y, 1, 4, 7)], 1)",
                                        "set_slice(y, mul(slice(y, 1, 0, 4), f32[]{640}), 1, 0)"}) {
    Patient patient(
        fmt::format("(x: f32[32,8]) y = sigmoid(linear(x, f32[7,8]{{random 1 in -0.3..0.3}})) -> {}", joined));
    CHECK(patient.run("TOSA-1.0+INT", 4, 3) > 38);
    CHECK(patient.accuracy().remedies.scaled_on_host == 1);

    patient.options.may_use_host = false;
    CHECK(patient.run("TOSA-1.0+INT", 4, 3) < 6);
    REQUIRE(patient.compiled.warnings.size() == 1);
    testing::check_contains(patient.compiled.warnings[0].render(), "a part of this model: output 0 at ");
  }
}

TEST_CASE("remedies: columns of sensor data") {
  Patient patient(R"((x: f32[16,3])
    -> linear(div(sub(x, f32[3]{101325, 21, 0.5}), f32[3]{600, 6, 0.15}), f32[4,3]{random 1}))");
  patient.shaped = [](const Tensor& x) {
    return run_op("add", {run_op("mul", {x, testing::tensor_of("f32[3]{600, 6, 0.15}")}),
                          testing::tensor_of("f32[3]{101325, 21, 0.5}")});
  };
  CHECK(patient.run() > 35);
  CHECK(patient.accuracy().remedies.plain_snr_db < 3);
}

TEST_CASE("remedies: a mask that takes the place of scores costs no precision, even on a whole row") {
  for (const std::string_view scores :
       {"where(keep, x, f32[]{-1e9})", "div(where(bit_not(keep), f32[]{-1e4}, x), f32[]{2})",
        "view(where(keep, x, f32[]{-3e38}), [1,4,4])"}) {
    Patient patient(fmt::format(R"((x: f32[4,4]) keep = bool[4,4]{{1, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0}}
      -> softmax({}, {}))",
                                scores, scores.starts_with("view") ? 2 : 1));
    patient.options.tries_remedies = false;
    CAPTURE(scores);
    CHECK(patient.run() > 30);
  }
}

TEST_CASE("remedies: an offset that all logits share doesn't flatter the figure") {
  Patient patient("(x: f32[4,8]) -> linear(x, f32[10,8]{random 1}, f32[10]{-2000})");
  patient.options.tries_remedies = false;
  CHECK(patient.run() > 50);
  CHECK(patient.accuracy().snr_db < 10);
  CHECK(patient.accuracy().top_one.value_or(TopOne{1}).agreement < 1);
}

TEST_CASE("remedies: a sample that is unlike the others is not kept from calibration") {
  Patient patient("(x: f32[64]) -> neg(x)");
  (void)patient.run();
  CHECK(patient.accuracy().held_out == 4);
  CHECK(patient.accuracy().samples == 16);
  patient.options.calibration = [&] {
    return Samples{16, [&](std::size_t i) {
                     return std::vector{
                         run_op("mul", {patient.sample(i)[0], Tensor::filled(Type(DType::F32, {}), i == 3 ? 4 : 1)})};
                   }};
  };
  (void)patient.run();
  CHECK(patient.accuracy().held_out == 0);
  CHECK(patient.accuracy().snr_db > 35);
}

TEST_CASE("remedies: a model whose answers are flags has no gradient, and compiles as it is") {
  Patient patient("(x: f32[64]) -> greater(mul(x, x), f32[]{1})");
  patient.shaped = [](const Tensor& x) { return run_op("exp", {run_op("mul", {x, testing::tensor_of("f32[]{5}")})}); };
  (void)patient.run();
  CHECK(patient.accuracy().widened.empty());
}

TEST_CASE("remedies: of many layers, the one at fault is found and measured") {
  std::string text = "(x: f32[8,16]) y0 = neg(x)\n";
  for (int i = 0; i < 40; ++i) {
    text += fmt::format(R"(@("add", "n{0}", "m{0}") y{1} = add(reverse(y{0}, 1), f32[16]{{{2}}}))", i, i + 1,
                        i == 20   ? "100"
                        : i == 21 ? "-100"
                                  : "0.01") +
            "\n";
  }
  Patient patient(text + "-> y40");
  patient.options.tries_remedies = false;
  patient.options.measures_layers = true;
  const double figure = patient.run();
  const std::vector<LayerAccuracy> layers = patient.accuracy().layers;
  REQUIRE(layers.size() > 40);
  const LayerAccuracy worst = std::ranges::min(layers, {}, &LayerAccuracy::alone_snr_db);
  CHECK(patient.graph.origin(worst.origin).module == "m20");
  CHECK(worst.alone_snr_db > figure);
  CHECK(worst.alone_snr_db < 25);
  // Those that were only estimated round a range of 4 to 255 steps, which leaves about 48 dB.
  CHECK(std::ranges::count_if(layers, [](const LayerAccuracy& each) { return std::abs(each.alone_snr_db - 48) < 8; }) >
        12);
}

TEST_CASE("remedies: beside a residual connection of 16 bits, a dense layer reads 8 unless it needs more") {
  for (const bool needs_more : {false, true}) {
    Patient patient(
        fmt::format(R"((x: f32[64,64], loud: f32[64,64])
      @("add", "stream", "stream", "")
      stream = add(x, mul(loud, f32[]{{80}}))
      @("linear", "branch", "branch", "")
      branch = linear(stream, f32[64,64]{{random 1 in {}}})
      @("sub", "quiet", "quiet", "")
      quiet = sub(stream, mul(loud, f32[]{{79.99}}))
      @("add", "both", "both", "")
      -> add(quiet, {}))",
                    needs_more ? "-0.2..0.2" : "-0.001..0.001",
                    needs_more ? "sub(branch, linear(loud, f32[64,64]{random 1 in -16.0..16.0}))" : "branch"));
    patient.options.precision.min_snr_db = 18;
    INFO(needs_more);
    CHECK(patient.run() > 17);
    const Graph& graph = patient.compiled.program.delegates.front().graph;
    std::set<DType> read;
    for (const NodeId node : topological_order(graph)) {
      if (graph.op(node).name == "tosa.conv2d" && graph.origin(node)->module == "branch")
        read.insert(graph.operand_types(node).front().dtype());
    }
    CHECK(read == std::set{needs_more ? DType::I16 : DType::I8});
  }
}

TEST_CASE("remedies: the layers that the backend finds too large stay narrow, even if larger tensors get 16 bits") {
  Patient patient(R"((x: f32[64,64], loud: f32[64,64], row: f32[1,64], loud_row: f32[1,64])
    @("sub", "large", "large", "")
    large = sub(add(x, mul(loud, f32[]{300})), mul(loud, f32[]{299.99}))
    @("sub", "small", "small", "")
    small = sub(add(row, mul(loud_row, f32[]{80})), mul(loud_row, f32[]{79.99}))
    @("add", "both", "both", "")
    -> add(large, small))");
  patient.options.precision.max_cost = 8;
  std::int64_t peak = 1'000'000;
  SUBCASE("by themselves") {}
  SUBCASE("only with the gaps between tensors") { peak = 700'000; }
  patient.options.price = [&](Program& program, std::optional<std::int64_t> /*limit*/) {
    Price price{.sram_bytes = 100'000};
    const Graph& graph = program.delegates.front().graph;
    for (const NodeId node : topological_order(graph)) {
      if (graph.result_count(node) == 1 && graph.type(graph.result(node)) == Type(DType::I16, {1, 1, 1, 64})) {
        price.layer_sram_bytes[graph.origin_id(node)] = peak;
        price.sram_bytes = 1'000'000;
      }
    }
    return price;
  };
  (void)patient.run();
  std::set<std::string> widened;
  for (const OriginId layer : patient.accuracy().widened)
    widened.insert(patient.compiled.program.main.origin(layer).module);
  CHECK(widened.contains("large"));
  CHECK(!widened.contains("small"));
}

}  // namespace
}  // namespace rewrite
