#include "patterns/check/trial.hpp"

#include <algorithm>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/fold.hpp"
#include "patterns/check/attributes.hpp"
#include "patterns/check/judge.hpp"
#include "patterns/check/values.hpp"
#include "patterns/driver.hpp"
#include "patterns/tools/test_runner.hpp"

namespace rewrite::check {
namespace {

using Outcome = Trial::Outcome;

/// What handling a node costs, counted in elements.
constexpr std::int64_t kWorkPerNode = 100;
/// A replacement with more elements than this in all is too slow to run.
constexpr std::int64_t kMostElementsToRun = 1 << 22;

/// Nodes that have been erased count too if `made` is set.
std::int64_t work_of(const Graph& graph, bool made) {
  std::int64_t work = 0;
  for (NodeId node{0}; node < graph.next_node(); ++node.index) {
    if (graph.result_count(node) > 0 && (made || graph.is_live(node)))
      work += kWorkPerNode + graph.type(graph.result(node)).size();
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

/// The first set is that of the example, or like it. In each of the others, most inputs have the same flavor.
std::vector<Tensor> draw_inputs(const Instance& instance, int set, const std::vector<Attr>& numbers, Random& random) {
  const auto any_flavor = [&] { return kUnusualFlavors[random.below(kUnusualFlavors.size())]; };
  const Flavor usual = set == 0 ? Flavor::Plain : any_flavor();
  std::vector<Tensor> inputs;
  for (const auto& [input, model] : ranges::views::zip(instance.graph.inputs(), instance.models)) {
    const Flavor flavor = set > 0 && random.one_in(4) ? any_flavor() : usual;
    inputs.push_back(model && (set == 0 || random.one_in(4))
                         ? model
                         : random_values(instance.graph.type(input.value), flavor, numbers, random));
  }
  return inputs;
}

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
  for (const auto& [i, value] : ranges::views::enumerate(rewrite.replacement)) {
    if (value) copy.replace_uses(copy.result(rewrite.node, i), value);
  }
  copy.erase_unused();
  graph.erase_unused(rewrite.first_new);
  return copy;
}

}  // namespace

Trial run_trial(const Subject& subject, const Library& library, Sketch& sketch, const TrialOptions& options,
                Random& random) {
  std::optional<Instance> instance = build(sketch, options.most_elements, random);
  if (!instance || (!subject.rule->is_definition && would_be_folded(instance->graph)))
    return {Outcome::Invalid, kWorkPerNode * std::ssize(sketch.steps)};
  Graph& graph = instance->graph;
  std::optional<Graph> rewritten;
  std::optional<std::string> mistake;
  try {
    const Engine engine{library, subject.targets[sketch.target]};
    if (const std::optional<Rewrite> rewrite = engine.try_rule(graph, *subject.rule, instance->root, options.miss))
      rewritten = rewritten_copy(graph, *rewrite);
  } catch (const Error& failure) {
    if (options.miss != nullptr) *options.miss = {INT32_MAX, subject.rule->body.result.span, failure.message()};
    if (!runs_on_trial(subject.rule)) mistake = "fails: " + failure.message();
  }
  Trial trial{Outcome::Missed, work_of(graph, true)};
  if (!rewritten && !mistake) return trial;
  if (rewritten && (!can_run(graph) || !can_run(*rewritten))) return {Outcome::Opaque, trial.work};
  const std::int64_t work_to_run = work_of(graph, false) + (rewritten ? work_of(*rewritten, false) : 0);
  trial.outcome = Outcome::Invalid;
  if (work_to_run > kMostElementsToRun + (16 * options.most_elements)) return trial;

  std::vector<Attr> numbers = numbers_in(sketch);
  numbers.insert(numbers.end(), subject.mentions.numbers.begin(), subject.mentions.numbers.end());
  const Graph& other = rewritten ? *rewritten : graph;
  for (int set = 0; set < options.input_sets; ++set) {
    std::vector<Tensor> inputs = draw_inputs(*instance, set, numbers, random);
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
