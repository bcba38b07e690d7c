#include "patterns/check/trial.hpp"

#include <algorithm>
#include <numeric>

#include <range/v3/view/zip.hpp>

#include "ir/eval/fold.hpp"
#include "ir/order.hpp"
#include "patterns/check/attributes.hpp"
#include "patterns/check/judge.hpp"
#include "patterns/check/repair.hpp"
#include "patterns/check/shapes.hpp"
#include "patterns/driver.hpp"
#include "patterns/tools/test_runner.hpp"

namespace rewrite::check {
namespace {

using Outcome = Trial::Outcome;

/// What handling a node costs, counted in elements.
constexpr std::int64_t kWorkPerNode = 100;
constexpr double kTermsPerElement = 4;
/// A replacement with more elements than this in all is too slow to run.
constexpr std::int64_t kMostElementsToRun = 1 << 22;
constexpr int kMostRepairs = 8;

/// With a long window on a long axis, these far outnumber the elements.
double terms_of(const Graph& graph, NodeId node) {
  const OpDef& op = graph.op(node);
  const Call call{op, graph.stored_arguments(node), graph.operand_types(node)};
  const Type result = graph.result_types(node).front();
  if (op.count_macs != nullptr) return op.count_macs(call, result);
  double each = op.has(Trait::Multiplies) ? static_cast<double>(call.operand_types.back().size()) : 0;
  if (op.infer != nullptr && op.find_param("kernel")) {
    const std::vector<double> kernel = call["kernel"].reals();
    each = std::accumulate(kernel.begin(), kernel.end(), 1.0, std::multiplies());
  }
  return each * static_cast<double>(result.size());
}

/// Nodes that have been erased count too if `made` is set.
std::int64_t work_of(const Graph& graph, bool made) {
  std::int64_t work = 0;
  for (NodeId node{0}; node < graph.next_node(); ++node.index) {
    if (graph.result_count(node) == 0 || !(made || graph.is_live(node))) continue;
    work += kWorkPerNode + graph.type(graph.result(node)).size();
    if (!made) work += static_cast<std::int64_t>(std::min(terms_of(graph, node) / kTermsPerElement, 1e12));
  }
  return work;
}

/// The engine folds constants before it tries a rule, so no rule meets such a graph.
bool would_be_folded(Graph& graph) {
  for (NodeId node{0}; node < graph.next_node(); ++node.index) {
    if (!graph.operands(node).empty() && try_fold(graph, node)) return true;
  }
  return false;
}

std::optional<Instance> build_repaired(Sketch& sketch, const TrialOptions& options, std::int64_t& work,
                                       Random& random) {
  for (int repairs = 0;; ++repairs) {
    if (std::optional<Instance> instance = build(sketch, options.most_elements, random)) return instance;
    work += kWorkPerNode * std::ssize(sketch.steps);
    try {
      if (!options.repairs || repairs == kMostRepairs || !repair(sketch, random)) return std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }
}

/// Makes up the sets of inputs for one instance.
class InputSource {
 public:
  InputSource(Sketch& sketch, const Mentions& mentions, Random& random)
      : sketch_(sketch), numbers_(numbers_in(sketch)), random_(random) {
    numbers_.insert(numbers_.end(), mentions.numbers.begin(), mentions.numbers.end());
  }

  /// The first set is that of the example, or like it. In each of the others, most inputs have the same style.
  std::vector<Tensor> draw(int set) {
    const Style usual = set == 0 ? Style() : unusual_style();
    return for_each_input([&](const Step& leaf) {
      if (leaf.contents && (set == 0 || random_.one_in(4))) return leaf.contents;
      return values(leaf, set > 0 && random_.one_in(4) ? unusual_style() : usual, !random_.one_in(4));
    });
  }

  std::vector<Tensor> draw(Style style) {
    return for_each_input([&](const Step& leaf) { return values(leaf, style, true); });
  }

 private:
  Style unusual_style() { return any_style(kUnusualFlavors[random_.below(kUnusualFlavors.size())], random_); }

  Tensor values(const Step& leaf, Style style, bool keeps_indices_in_range) {
    const std::optional<std::int64_t> length = length_indexed_by(sketch_, leaf);
    if (length && keeps_indices_in_range) return random_indices(leaf.types.front(), *length, random_);
    return random_values(leaf.types.front(), style, numbers_, random_);
  }

  template <typename Make>
  std::vector<Tensor> for_each_input(const Make& make) {
    std::vector<Tensor> inputs;
    for (const Step& step : sketch_.steps) {
      if (step.is_leaf() && !step.is_constant) inputs.push_back(make(step));
    }
    return inputs;
  }

  Sketch& sketch_;
  std::vector<Attr> numbers_;
  Random& random_;
};

/// For a graph that fails on its inputs: those that may be indices or divisors get values that are likely to do.
bool tame_integers(std::vector<Tensor>& inputs, const Instance& instance, Random& random) {
  bool has_any = false;
  for (auto&& [input, model] : ranges::views::zip(inputs, instance.models)) {
    if (!is_integer(input.dtype()) || (!model && bit_width(input.dtype()) < 32)) continue;
    has_any = true;
    input = model && random.one_in(2)
                ? model
                : random_values(input.type(), random.one_in(4) ? Flavor::Positive : Flavor::Index, {}, random);
  }
  return has_any;
}

/// Takes the replacement out of `graph`, into a copy in which it stands in the node's place.
Graph rewritten_copy(Graph& graph, const Rewrite& rewrite) {
  Graph copy = graph;
  graph.erase_unused(rewrite.first_new);
  rewrite.redirect_uses(copy);
  // A rule that looks at readers can put one in the place of what it reads, and this throws for the cycle.
  (void)topological_order(copy);
  copy.erase_unused();
  return copy;
}

}  // namespace

Trial run_trial(const Subject& subject, const Library& library, Sketch& sketch, const TrialOptions& options,
                Random& random) {
  std::int64_t work_to_build = 0;
  std::optional<Instance> instance = build_repaired(sketch, options, work_to_build, random);
  if (!instance || (!subject.rule->is_definition && would_be_folded(instance->graph)))
    return {Outcome::Invalid, work_to_build + kWorkPerNode};
  Graph& graph = instance->graph;
  std::optional<Graph> rewritten;
  std::optional<std::string> mistake;
  try {
    const Engine engine{.library = library, .capabilities = subject.targets[sketch.target], .weighs_costs = false};
    if (const std::optional<Rewrite> rewrite = engine.try_rule(graph, *subject.rule, instance->root, options.miss))
      rewritten = rewritten_copy(graph, *rewrite);
  } catch (const Error& failure) {
    if (options.miss != nullptr) *options.miss = {INT32_MAX, subject.rule->body.result.span, failure.message()};
    if (!runs_on_trial(subject.rule)) mistake = "fails: " + failure.message();
  }
  Trial trial{Outcome::Missed, work_to_build + work_of(graph, true)};
  if (!rewritten && !mistake) return trial;
  const int sets = options.input_sets + static_cast<int>(options.styles.size());
  if (rewritten && (sets == 0 || !can_run(graph) || !can_run(*rewritten))) return {Outcome::Opaque, trial.work};
  const std::int64_t work_to_run = work_of(graph, false) + (rewritten ? work_of(*rewritten, false) : 0);
  trial.outcome = Outcome::Invalid;
  if (work_to_run > kMostElementsToRun + (16 * options.most_elements)) return trial;

  InputSource source(sketch, subject.mentions, random);
  const Graph& other = rewritten ? *rewritten : graph;
  for (int set = 0; set < sets; ++set) {
    std::vector<Tensor> inputs =
        set < options.input_sets ? source.draw(set) : source.draw(options.styles[set - options.input_sets]);
    Verdict verdict = judge(graph, other, inputs, *subject.rule, subject.targets[sketch.target]);
    if (!verdict.has_run && tame_integers(inputs, *instance, random))
      verdict = judge(graph, other, inputs, *subject.rule, subject.targets[sketch.target]);
    trial.work += work_to_run;
    if (verdict.has_run) trial.outcome = Outcome::Agreed;
    if (verdict.fault || (mistake && (verdict.has_run || !can_run(graph)))) {
      return {Outcome::Failed, trial.work,
              Counterexample{sketch, std::move(graph), std::move(inputs), std::move(rewritten),
                             mistake ? *mistake : *verdict.fault}};
    }
    if (inputs.empty()) break;
  }
  return trial;
}

}  // namespace rewrite::check
