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

/// The largest difference between elements; NaN on one side only is infinitely far.
double distance(const Tensor& a, const Tensor& b) {
  double largest = 0;
  for (std::int64_t i = 0; i < a.size(); ++i) {
    const double left = number_at(a, i);
    const double right = number_at(b, i);
    if (left == right || (std::isnan(left) && std::isnan(right))) continue;
    largest = std::isnan(left - right) ? HUGE_VAL : std::max(largest, std::fabs(left - right));
  }
  return largest;
}

/// Moves each element by a step, or by a rounding error. Runs 0 and 1 move all of them the same way.
Tensor disturbed(const Tensor& exact, int run, std::uint64_t seed) {
  const Tensor signs = random_tensor(exact.type().with_dtype(DType::Bool), (seed * kDisturbedRuns) + run);
  Tensor moved = Tensor::allocate(exact.type());
  for (std::int64_t i = 0; i < exact.size(); ++i) {
    const int sign = (run < 2 ? run == 0 : signs.at(i).boolean()) ? 1 : -1;
    if (is_float(exact.dtype())) {
      moved.set(i, exact.at(i).real() + (sign * kFloatRounding * (1 + std::fabs(exact.at(i).real()))));
    } else {
      moved.set(
          i, std::clamp(exact.at(i).integer() + sign, lowest_integer(exact.dtype()), highest_integer(exact.dtype())));
    }
  }
  return moved;
}

/// The results of a graph, and how far a right program may be from them. That depends on the graph, since later ops
/// magnify what earlier ones round. So it is measured: by running the graph with every computed float off by a rounding
/// error, and every computed code off by one step. A single quantized op is thus allowed one step.
class Reference {
 public:
  Reference(const Graph& graph, const std::vector<Tensor>& inputs)
      : results_(evaluate(graph, inputs)), allowed_(results_.size()) {
    for (int run = 0; run < kDisturbedRuns; ++run) measure(graph, inputs, run);
  }

  void check(const std::vector<Tensor>& got) const {
    if (got.size() != results_.size()) throw error("there are {} results, not {}", got.size(), results_.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (got[i].type() != results_[i].type()) throw error("result {} is {}", i, to_string(got[i].type()));
      const double found = distance(got[i], results_[i]);
      if (found > allowed_[i])
        throw error("result {} is off by {:.4g}, where {:.4g} is allowed", i, found, allowed_[i]);
    }
  }

 private:
  void measure(const Graph& graph, const std::vector<Tensor>& inputs, int run) {
    IdMap<ValueId, Tensor> values;
    for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs()[i].value] = inputs[i];
    int rounded = 0;
    for (const NodeId node : topological_order(graph)) {
      if (graph.result_count(node) == 0 || graph.is_input(graph.result(node))) continue;
      std::vector<Tensor> operands;
      for (const ValueId operand : graph.operands(node)) operands.push_back(values[operand]);
      const Tensor* constant = graph.constant(graph.result(node));
      const std::vector<Tensor> results =
          constant != nullptr ? std::vector{*constant} : evaluate_node(graph, node, operands);
      const bool rounds = graph.op(node).name == "quantize" && !graph.is_input(graph.operands(node).front());
      rounded += rounds ? 1 : 0;
      for (std::size_t i = 0; i < results.size(); ++i) {
        const bool computes = is_float(results[i].dtype()) && constant == nullptr && !graph.op(node).has(Trait::Idle);
        values[graph.result(node, i)] = rounds || computes ? disturbed(results[i], run, node.index) : results[i];
      }
    }
    // A few runs don't find the worst way in which several roundings combine.
    const double margin = rounded > 1 ? 2 : 1.01;
    for (std::size_t i = 0; i < results_.size(); ++i) {
      const double moved = distance(values[graph.value_of(graph.outputs()[i])], results_[i]);
      allowed_[i] = std::max(allowed_[i], margin * moved);
    }
  }

  std::vector<Tensor> results_;
  std::vector<double> allowed_;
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
    const Graph graph = parse_program({"random.rir", random.text}, library_.ops()).main;
    const Reference unlowered(graph, random.inputs);
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      const auto& [target, scheme] = targets_[i];
      CompileOptions options{.optimize = (seed + i) % 2 == 0, .quantize = scheme, .per_tensor = seed % 5 == 0};
      options.calibration = [&] { return Samples{1, [&](std::size_t) { return random.inputs; }}; };
      const std::string failure =
          testing::error_of([&] { check_compiled(graph, random.inputs, unlowered, target, options); });
      CHECK_MESSAGE(failure == "no error",
                    fmt::format("seed {}: --target {}{}\n{}", seed, target.name, flags_of(options), random.text));
      if (failure != "no error") return;
    }
  }

 private:
  void check_compiled(const Graph& graph, const std::vector<Tensor>& inputs, const Reference& unlowered,
                      const Target& target, CompileOptions options) const {
    const Compiled compiled = compile(graph, library_, target, host_, options);
    const Program& program = compiled.program;
    if (from_environment("REWRITE_RANDOM_REASONS", 0) != 0) {
      for (const HostOp& op : compiled.host_ops)
        MESSAGE(fmt::format("{}{}: {}: {}", target.name, flags_of(options), op.op->name, op.why.reason));
    }
    verify(program);
    for (const Delegate& delegate : program.delegates) check_delegate(delegate.graph, target);
    const std::vector<Tensor> got = evaluate(program, inputs);
    if (options.quantize) {
      options.last_phase = Phase::Quantize;
      Reference(compile(graph, library_, target, host_, options).program.main, inputs).check(got);
    } else {
      unlowered.check(got);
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
