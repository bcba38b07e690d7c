#include "passes/accuracy.hpp"

#include <algorithm>
#include <cmath>

#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/text/parse.hpp"
#include "passes/pipeline.hpp"
#include "targets/catalog.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

/// One channel of `body.spiky` is far larger than the others, and the head reads only those.
constexpr std::string_view kSpiky = R"((x: f32[16,4])
  @("linear", "a", "stem")       a = linear(x, f32[4,4]{random 1}, f32[4]{random 2})
  @("relu", "b", "act")          b = clamp(a, 0)
  @("linear", "c", "body.spiky") c = linear(b, f32[4,4]{random 3}, f32[4]{4000, 0, 0, 0})
  @("view", "d", "body")         d = view(c, [4,4,4])
  @("linear", "e", "head")       e = linear(d, f32[2,4]{0, 1, -2, 1, 0, 2, 1, -1})
  @("tanh", "f", "out")          f = tanh(mul(e, f32[]{0.05}))
  -> f)";

/// A norm whose rows differ a hundredfold, after a layer of its own.
constexpr std::string_view kNorm = R"((x: f32[2,256])
  @("mul", "a", "gain")     a = mul(x, f32[2,1]{1, 100})
  @("mul", "b", "norm.sq")  b = mul(a, a)
  @("mean", "c", "norm.ms") c = mean(b, [1])
  -> c)";

struct AccuracyBench {
  explicit AccuracyBench(std::string_view text = kSpiky) : graph(parse_graph(text, library().ops())) {
    options.quantize = Scheme::Int8;
    options.tries_remedies = false;
    options.calibration = [this] { return Samples{2, [this](std::size_t i) { return sample(i); }}; };
  }

  static Library& library() {
    static Library shipped;
    return shipped;
  }

  [[nodiscard]] std::vector<Tensor> sample(std::size_t i) const {
    return {random_tensor(graph.type(graph.inputs()[0].value), 7 + i)};
  }

  Accuracy run(const std::string& target = "ethos-u85-256") {
    static TargetCatalog catalog(library());
    compiled = compile(graph, library(), catalog.find(target), catalog.find("host"), options);
    return compiled.accuracy.value_or(Accuracy{NAN});
  }

  [[nodiscard]] std::string module_of(OriginId layer) const { return graph.origin(layer).module; }

  /// Of the lowered program, worked out apart from the code under test.
  [[nodiscard]] double actual_db() const {
    double signal = 0;
    double noise = 0;
    for (std::size_t i = 0; i < 2; ++i) {
      const Tensor exact = evaluate(graph, sample(i)).front();
      const Tensor got = evaluate(compiled.program, sample(i)).front();
      for (std::int64_t at = 0; at < exact.size(); ++at) {
        signal += std::pow(exact.at(at).real(), 2);
        noise += std::pow(exact.at(at).real() - got.at(at).real(), 2);
      }
    }
    return 10 * std::log10(signal / noise);
  }

  Graph graph;
  CompileOptions options;
  Compiled compiled;
};

TEST_CASE("accuracy: a ruined model gets its figure, and a warning with a remedy") {
  AccuracyBench bench;
  const Accuracy accuracy = bench.run();
  CHECK(accuracy.snr_db < 10);
  CHECK(std::abs(accuracy.snr_db - bench.actual_db()) < 0.5);
  CHECK(accuracy.layers.empty());
  REQUIRE(bench.compiled.warnings.size() == 1);
  testing::check_contains(bench.compiled.warnings[0].render(), "--min-snr");

  bench.options.quantize = Scheme::A16W8;
  CHECK(bench.run().snr_db > 30);
  CHECK(bench.compiled.warnings.empty());
}

TEST_CASE("accuracy: the damage is laid on the layer that does it") {
  AccuracyBench bench;
  bench.options.measures_layers = true;
  const Accuracy accuracy = bench.run();
  std::string names;
  for (const LayerAccuracy& layer : accuracy.layers) {
    names += bench.module_of(layer.origin) + " ";
    CHECK((layer.alone_snr_db < 10) == (bench.module_of(layer.origin) == "body.spiky"));
  }
  REQUIRE(names == "stem stem body.spiky head out ");  // the input comes first
  CHECK(accuracy.layers[2].snr_db > 30);               // the large channel hides the loss until the next layer
  CHECK(accuracy.layers[3].snr_db < 10);
}

TEST_CASE("accuracy: a pattern covers whole names, and submodules") {
  CHECK(covers_module("features.1", "features.1"));
  CHECK(covers_module("features.1", "features.1.conv"));
  CHECK_FALSE(covers_module("features.1", "features.10"));
  CHECK_FALSE(covers_module("features.1.conv", "features.1"));
  CHECK_FALSE(covers_module("conv", "features.conv"));
  CHECK(covers_module("*.conv", "a.convs.conv.0"));
  CHECK(covers_module("features.1?", "features.12.conv"));
  CHECK(covers_module("*", ""));
  CHECK_FALSE(covers_module("*a*a*a*a*a*a*a*a*b", std::string(200, 'a')));
}

TEST_CASE("accuracy: the later pattern wins") {
  AccuracyBench bench;
  bench.options.precision.modules = {{"*", Precision::Int8}, {"body", Precision::A16W8}};
  CHECK(bench.run().snr_db > 25);
  CHECK(bench.actual_db() > 25);
  bench.options.precision.modules.push_back({"*.spiky", Precision::Int8});
  CHECK(bench.run().snr_db < 10);
}

TEST_CASE("accuracy: every border between widths runs on the accelerator") {
  for (const std::string_view text : {kSpiky, kNorm}) {
    AccuracyBench bench(text);
    for (const NodeId node : topological_order(bench.graph)) {
      if (bench.graph.operands(node).empty() || bench.graph.result_count(node) == 0) continue;
      const std::string module = bench.module_of(bench.graph.origin_id(node));
      for (const Scheme scheme : {Scheme::Int8, Scheme::A16W8}) {
        bench.options.quantize = scheme;
        bench.options.precision.modules = {{module, scheme == Scheme::Int8 ? Precision::A16W8 : Precision::Int8}};
        for (const std::string target : {"ethos-u55-128", "ethos-u85-256"}) {
          INFO(module, " on ", target, " in ", scheme == Scheme::Int8 ? 16 : 8, " bits");
          const double promised = std::min(bench.run(target).snr_db, 50.0);
          CHECK(bench.compiled.host_ops.empty());
          CHECK(bench.actual_db() > promised - 1);
        }
      }
    }
  }
}

TEST_CASE("accuracy: a float module stays on the host, and the reason says who asked") {
  for (const std::string module : {"stem", "act", "head", "out"}) {
    AccuracyBench bench;
    bench.options.precision.modules = {{module, Precision::Float}};
    bench.run();
    CAPTURE(module);
    REQUIRE_FALSE(bench.compiled.host_ops.empty());
    for (const HostOp& op : bench.compiled.host_ops) {
      CHECK(bench.module_of(op.origin) == module);
      testing::check_contains(op.why.reason, "you asked for it with --precision " + module + "=float");
      CHECK_FALSE(op.o2_would_delegate);
    }
  }
}

TEST_CASE("accuracy: a float softmax is not split into integer pieces") {
  AccuracyBench bench(R"((x: f32[4,8])
    @("add", "a", "before")   a = add(x, f32[8]{random 1})
    @("softmax", "b", "soft") b = softmax(a, 1)
    @("neg", "c", "after")    c = neg(b)
    -> c)");
  bench.options.precision.modules = {{"soft", Precision::Float}};
  bench.run();
  REQUIRE(bench.compiled.host_ops.size() == 1);
  CHECK(bench.compiled.host_ops[0].op->name == "softmax");
}

TEST_CASE("accuracy: a pattern that matches nothing is refused") {
  AccuracyBench bench;
  bench.options.precision.modules = {{"body.spikey", Precision::A16W8}};
  testing::check_contains(testing::error_of([&] { bench.run(); }), "did you mean `body.spiky`?");
}

TEST_CASE("accuracy: only the layers that a figure needs are widened") {
  // With a view that cuts the channels in two, no weights can take the large channel's offset.
  std::string text(kSpiky);
  text.replace(text.find("view(c, [4,4,4])"), 16, "permute(view(permute(c, [1,0]), [2,2,16]), [2,0,1])");
  text.replace(text.find("linear(d,"), 9, "linear(view(d, [16,4]),");
  AccuracyBench bench(text);
  bench.options.tries_remedies = true;
  bench.options.precision.min_snr_db = -20;
  CHECK(bench.run().widened.empty());

  bench.options.precision.min_snr_db = 20;
  const Accuracy accuracy = bench.run();
  REQUIRE(accuracy.widened.size() == 1);
  CHECK(bench.module_of(accuracy.widened[0]) == "body.spiky");
  CHECK(bench.actual_db() >= 20);
  CHECK(bench.compiled.host_ops.empty());

  testing::check_contains(testing::error_of([&] { bench.run("TOSA-1.0+INT"); }), "has no 16-bit arithmetic");
  bench.options.precision.modules = {{"body", Precision::Int8}};
  testing::check_contains(testing::error_of([&] { bench.run(); }), "--min-snr 20 can't be reached: the best is");
}

}  // namespace
}  // namespace rewrite
