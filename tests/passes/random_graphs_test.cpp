// Compiles random graphs for every kind of target, and compares each program with the graph that it came from.
// REWRITE_RANDOM_GRAPHS says how many to try, and REWRITE_RANDOM_SEED the seed of the first. With
// REWRITE_RANDOM_REASONS=1 it also says why ops stay on the host.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/text/parse.hpp"
#include "passes/pipeline.hpp"
#include "targets/catalog.hpp"
#include "tests/passes/random_graph.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

constexpr std::uint64_t kQuickRun = 40;
constexpr int kDisturbedRuns = 8;
constexpr double kFloatRounding = 2e-5;

struct Setup {
  std::string target;
  std::optional<Scheme> scheme;
};

std::vector<Setup> setups() {
  return {{"host"},
          {"TOSA-1.0+FP"},
          {"TOSA-1.0+INT", Scheme::Int8},
          {"TOSA-1.0+INT+int16", Scheme::A16W8},
          {"ethos-u55", Scheme::Int8},
          {"ethos-u55", Scheme::A16W8},
          {"ethos-u85", Scheme::Int8},
          {"vgf"},
          {"vgf", Scheme::Int8},
          {"exynos-e9955"},
          {"exynos-e9955", Scheme::Int8}};
}

std::uint64_t from_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets variables meanwhile
  return text != nullptr ? std::stoull(text) : otherwise;
}

double number_at(const Tensor& tensor, std::int64_t index) {
  return tensor.dtype() == DType::Bool ? static_cast<double>(tensor.at(index).boolean()) : tensor.at(index).real();
}

/// Between the elements of two tensors. NaN on one side only is infinitely far.
struct Distance {
  double largest = 0;
  double mean = 0;
};

Distance distance(const Tensor& a, const Tensor& b) {
  Distance found;
  for (std::int64_t i = 0; i < a.size(); ++i) {
    const double left = number_at(a, i);
    const double right = number_at(b, i);
    if (left == right || (std::isnan(left) && std::isnan(right))) continue;
    const double gap = std::isnan(left - right) ? HUGE_VAL : std::fabs(left - right);
    found = {std::max(found.largest, gap), found.mean + (gap / static_cast<double>(a.size()))};
  }
  return found;
}

double largest_finite(const Tensor& tensor) {
  double largest = 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (std::isfinite(tensor.at(i).real())) largest = std::max(largest, std::fabs(tensor.at(i).real()));
  }
  return largest;
}

/// Moves each element by a step, and a float by a rounding error too. Runs 0 and 1 move all of them the same way.
/// Run 2 rounds floats to whole steps instead, which makes near values equal.
Tensor disturbed(const Tensor& exact, double step, int run, std::uint64_t seed) {
  const Tensor signs = random_tensor(exact.type().with_dtype(DType::Bool), (seed * kDisturbedRuns) + run);
  Tensor moved = Tensor::allocate(exact.type());
  for (std::int64_t i = 0; i < exact.size(); ++i) {
    const int sign = (run < 2 ? run == 0 : signs.at(i).boolean()) ? 1 : -1;
    const double value = exact.at(i).real();
    if (!is_float(exact.dtype())) {
      moved.set(i, value + (sign * step));  // which saturates
    } else if (run == 2 && step > 0) {
      moved.set(i, std::round(value / step) * step);
    } else {
      moved.set(i, std::isinf(value) ? value : value + (sign * (step + (kFloatRounding * (1 + std::fabs(value))))));
    }
  }
  return moved;
}

/// The results of a graph, and how far a right program may be from them. That depends on the graph, since later ops
/// magnify what earlier ones round. So it is measured: by running the graph with every computed float off by a rounding
/// error, and every computed code off by one step. A single quantized op is thus allowed one step.
class Reference {
 public:
  /// If the graph is still `to_be_quantized`, every float is off by a step of an int8 grid that holds its tensor. A
  /// quantizer may clip a few values, so then only the mean error counts.
  Reference(const Graph& graph, const std::vector<Tensor>& inputs, bool to_be_quantized = false)
      : to_be_quantized_(to_be_quantized), results_(evaluate(graph, inputs)), allowed_(results_.size()) {
    for (int run = 0; run < kDisturbedRuns; ++run) measure(graph, inputs, run);
  }

  void check(const std::vector<Tensor>& got, std::string_view stage) const {
    if (got.size() != results_.size()) throw error("there are {} results, not {}", got.size(), results_.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (got[i].type() != results_[i].type()) throw error("result {} is {}", i, to_string(got[i].type()));
      if (const double found = error_in(got[i], i); found > allowed_[i])
        throw error("{} moves result {} by {:.4g}, where {:.4g} is allowed", stage, i, found, allowed_[i]);
    }
  }

 private:
  [[nodiscard]] double error_in(const Tensor& got, std::size_t output) const {
    const Distance found = distance(got, results_[output]);
    return to_be_quantized_ ? found.mean : found.largest;
  }

  /// None if the node's result is exact.
  [[nodiscard]] std::optional<double> step_of(const Graph& graph, NodeId node, const Tensor& result) const {
    if (graph.op(node).name == "quantize" && !graph.is_input(graph.operands(node).front())) return 1;
    if (!is_float(result.dtype())) return std::nullopt;
    if (to_be_quantized_) return largest_finite(result) / 127;
    if (graph.operands(node).empty() || graph.op(node).has(Trait::Idle)) return std::nullopt;
    return 0;
  }

  void measure(const Graph& graph, const std::vector<Tensor>& inputs, int run) {
    IdMap<ValueId, Tensor> values;
    for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs()[i].value] = inputs[i];
    int roundings = 0;
    for (const NodeId node : topological_order(graph)) {
      const std::vector<Tensor> results = results_of(graph, node, values);
      for (std::size_t i = 0; i < results.size(); ++i) {
        const std::optional<double> step = step_of(graph, node, results[i]);
        values[graph.result(node, i)] = step ? disturbed(results[i], *step, run, node.index) : results[i];
        roundings += step > 0 ? 1 : 0;
      }
    }
    // A few runs don't find the worst way in which several roundings combine.
    const double margin = roundings > 1 ? 2 : 1.01;
    for (std::size_t i = 0; i < results_.size(); ++i)
      allowed_[i] = std::max(allowed_[i], margin * error_in(values[graph.value_of(graph.outputs()[i])], i));
  }

  static std::vector<Tensor> results_of(const Graph& graph, NodeId node, const IdMap<ValueId, Tensor>& values) {
    if (graph.result_count(node) == 0) return {};
    if (graph.is_input(graph.result(node))) return {values.get(graph.result(node))};
    if (const Tensor* constant = graph.constant(graph.result(node))) return {*constant};
    std::vector<Tensor> operands;
    for (const ValueId operand : graph.operands(node)) operands.push_back(values.get(operand));
    return evaluate_node(graph, node, operands);
  }

  bool to_be_quantized_;
  std::vector<Tensor> results_;
  std::vector<double> allowed_;
};

/// A random graph, and what it should give.
struct Subject {
  Subject(Graph given, std::vector<Tensor> tensors)
      : graph(std::move(given)), inputs(std::move(tensors)), exact(graph, inputs), rough(graph, inputs, true) {}

  Graph graph;
  std::vector<Tensor> inputs;
  Reference exact;
  Reference rough;
};

/// What Vela and the model converter rely on.
void check_delegate(Graph graph, const Target& target) {
  for (const Input& input : graph.inputs()) {
    if (!graph.is_used(input.value)) throw error("a delegate doesn't use its input {}", input.name);
  }
  std::set<ValueId> returned;
  for (const Output& output : graph.outputs()) {
    if (graph.is_input(graph.value_of(output))) throw error("a delegate returns an input");
    if (!returned.insert(graph.value_of(output)).second) throw error("a delegate returns a value twice");
  }
  for (const NodeId node : topological_order(graph)) {
    if (graph.operands(node).empty() || graph.result_count(node) == 0) continue;
    if (!target.speaks(graph.op(node))) throw error("a delegate holds {}", graph.op(node).name);
    if (const std::optional<Rejection> why = target.broken_limit(graph, node))
      throw error("a delegate breaks a limit: {}", why->reason);
  }
}

class Bench {
 public:
  Bench() : catalog_(library_), host_(catalog_.find("host")) {
    for (const Setup& setup : setups()) targets_.emplace_back(catalog_.find(setup.target), setup.scheme);
  }

  /// Stops at the first target that fails. The levels alternate, so each graph and each target meets both.
  void check(std::uint64_t seed) {
    const testing::RandomGraph random = testing::random_graph(seed, library_.ops());
    const Subject subject(parse_program({"random.rir", random.text}, library_.ops()).main, random.inputs);
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      const auto& [target, scheme] = targets_[i];
      CompileOptions options{.optimize = (seed + i) % 2 == 0, .quantize = scheme, .per_tensor = seed % 5 == 0};
      options.calibration = [&] { return Samples{1, [&](std::size_t) { return random.inputs; }}; };
      const std::string failure = testing::error_of([&] { check_compiled(subject, target, options); });
      CHECK_MESSAGE(failure == "no error",
                    fmt::format("seed {}: --target {}{}\n{}", seed, target.name, flags_of(options), random.text));
      if (failure != "no error") return;
    }
  }

 private:
  void check_compiled(const Subject& subject, const Target& target, CompileOptions options) const {
    const Compiled compiled = compile(subject.graph, library_, target, host_, options);
    const Program& program = compiled.program;
    if (from_environment("REWRITE_RANDOM_REASONS", 0) != 0) {
      for (const HostOp& op : compiled.host_ops)
        MESSAGE(fmt::format("{}{}: {}: {}", target.name, flags_of(options), op.op->name, op.why.reason));
    }
    verify(program);
    for (const Delegate& delegate : program.delegates) check_delegate(delegate.graph, target);
    const std::vector<Tensor> got = evaluate(program, subject.inputs);
    if (options.quantize) {
      options.last_phase = Phase::Quantize;
      const Graph quantized = compile(subject.graph, library_, target, host_, options).program.main;
      subject.rough.check(evaluate(quantized, subject.inputs), "quantizing");
      Reference(quantized, subject.inputs).check(got, "lowering");
    } else {
      subject.exact.check(got, "lowering");
    }
  }

  static std::string flags_of(const CompileOptions& options) {
    std::string flags = options.optimize ? " -O2" : "";
    if (!options.quantize) return flags;
    flags += options.quantize == Scheme::Int8 ? " --quantize int8" : " --quantize a16w8";
    return options.per_tensor ? flags + " --per-tensor" : flags;
  }

  Library library_;
  TargetCatalog catalog_;
  Target host_;
  std::vector<std::pair<Target, std::optional<Scheme>>> targets_;
};

TEST_CASE("random graphs keep their meaning on every target") {
  Bench bench;
  const std::uint64_t first = from_environment("REWRITE_RANDOM_SEED", 0);
  const std::uint64_t count = from_environment("REWRITE_RANDOM_GRAPHS", kQuickRun);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    INFO("seed ", seed);
    bench.check(seed);
  }
}

}  // namespace
}  // namespace rewrite
