#include "patterns/check/proof/prover.hpp"

#include <range/v3/view/zip.hpp>

#include "patterns/check/proof/proof.hpp"
#include "patterns/check/values.hpp"
#include "patterns/tools/test_runner.hpp"

namespace rewrite::proof {
namespace {

// What things cost, as measured on the shipped rules.
constexpr std::int64_t kWorkOfInstance = 60;
constexpr std::int64_t kWorkOfNode = 100;
constexpr std::int64_t kWorkOfStep = 3;
constexpr std::int64_t kWorkOfTerm = 5;
constexpr std::int64_t kWorkOfError = 1000;
constexpr std::int64_t kWorkOfLetter = 3;
constexpr std::int64_t kWorkOfSolverRun = 2'000'000;
constexpr std::int64_t kWorkOfQuestion = 200'000;
constexpr std::int64_t kWorkOfSolverStep = 30;

constexpr std::uint32_t kNodesOfGraph = 4096;
constexpr check::TrialOptions kTrial{.most_elements = 1 << 16, .input_sets = 24};

}  // namespace

Prover::Built Prover::build(Graph& graph, const Bounds& bounds, Choices& choices) {
  Built built;
  if (const std::size_t targets = task_.subject.targets.size(); targets > 1)
    built.target = choices.variant(0, kTarget, Attr(counting(targets)).list()).integer();
  try {
    built.root = add_instance(graph, rule_.space(bounds, task_.producers), choices, built.free);
  } catch (const Error&) {
    usual_work_ += kWorkOfError;
  }
  return built;
}

std::optional<std::uint64_t> Prover::examine(const Bounds& bounds, Choices& choices) {
  if (graph_.next_node().index > kNodesOfGraph) graph_ = Graph();
  usual_work_ = kWorkOfInstance;
  const NodeId first = graph_.next_node();
  const std::int64_t earlier_uses = terms_.uses();
  const Built built = build(graph_, bounds, choices);
  std::uint64_t ops = 0;
  std::int64_t steps = 0;
  try {
    const NodeId first_new = graph_.next_node();
    const OpenRule::Setting setting{task_.subject.targets[built.target], built.free, task_.producers, choices};
    if (const std::optional<Attr> made = built.root ? rule_.apply(graph_, built.root, setting, steps) : std::nullopt) {
      const std::span<const Attr> replacement = made->is_list() ? std::span(made->list()) : std::span(&*made, 1);
      for (std::size_t i = 0; i < std::min(replacement.size(), graph_.result_count(built.root)); ++i) {
        if (!replacement[i].is_none() && graph_.type(replacement[i].value()) != graph_.result_types(built.root)[i])
          throw error("the replacement has another type");
      }
      ops = 1;
      for (NodeId node = first_new; node < graph_.next_node(); ++node.index)
        ops |= std::uint64_t{2} << (graph_.op(node).id % 63);
      compare(built, replacement, bounds, choices);
    }
  } catch (const Error& failure) {
    if (ops != 0 || !runs_on_trial(task_.subject.rule)) give_up(failure.message(), bounds, choices);
    usual_work_ += kWorkOfError;
  }
  usual_work_ += (kWorkOfNode * (graph_.next_node().index - first.index)) + (kWorkOfStep * steps) +
                 (kWorkOfTerm * (terms_.uses() - earlier_uses));
  task_.work += usual_work_;
  return built.root ? std::optional(ops) : std::nullopt;
}

const Tensor& Prover::variables(std::uint64_t site, Type type) {
  Tensor& known = variables_[{site, type.hash()}];
  if (known) return known;
  const std::uint64_t name = check::mixed(site, static_cast<std::uint64_t>(type.dtype()));
  return known = tensor_of_terms(type.shape(),
                                 [&](std::int64_t i) { return terms_.unknown(name + i, {}, Range::of(type.dtype())); });
}

void Prover::compare(const Built& built, std::span<const Attr> replacement, const Bounds& bounds,
                     const Choices& choices) {
  Meaning meaning(graph_, terms_);
  for (const FreeTensor& free : built.free) meaning.bind(free.value, variables(free.site, graph_.type(free.value)));
  meaning.conditions.has_elements = std::ranges::any_of(graph_.result_types(built.root), &Type::size);
  meaning.conditions.may_assume_no_overflow = !rule_.has_terms();
  std::vector<Tensor> wanted;
  for (const ValueId result : graph_.results(built.root)) wanted.push_back(meaning.of(result));
  if (meaning.conditions.assumes(terms_.number(0))) return;
  meaning.conditions.in_original = false;
  for (const auto& [right, value] : ranges::views::zip(wanted, replacement)) {
    if (value.is_none()) continue;
    const Tensor got = meaning.of(value.value());
    for (std::int64_t i = 0; i < got.size(); ++i)
      claim(term_at(right, i), term_at(got, i), meaning.conditions, bounds, choices);
  }
  for (const Term condition : meaning.conditions.required)
    claim(condition, terms_.number(1), meaning.conditions, bounds, choices);
}

void Prover::claim(Term a, Term b, const Conditions& conditions, const Bounds& bounds, const Choices& choices) {
  if (a == b) return;
  task_.work += kWorkOfTerm;
  const auto [entry, is_new] = claimed_.try_emplace({a.data, b.data});
  if (!is_new && std::ranges::all_of(entry->second, [&](Term each) { return conditions.assumes(each); })) return;
  Question question = question_about(a, b, conditions.assumed);
  task_.work += (kWorkOfLetter * std::ssize(question.text)) + (kWorkOfTerm * std::ssize(conditions.assumed));
  if (question.text.empty()) give_up("its two sides can't be compared exactly", bounds, choices);
  entry->second = question.assumed;
  if (!asked_.insert(question.text).second) return;
  open_.push_back(std::move(question));
  open_instances_.emplace_back(bounds, choices);
}

void Prover::settle(bool wholly) {
  while (settled_ < open_.size()) {
    // Batches grow, so that a rule that can't be proved is soon given up.
    const std::size_t batch = 1 + (3 * settled_);
    if (!wholly && open_.size() - settled_ < batch) return;
    const std::span<const Question> questions =
        std::span(open_).subspan(settled_, std::min(batch, open_.size() - settled_));
    const Answers answers = ask_solver(questions, task_.solver_steps);
    task_.work += kWorkOfSolverRun + (kWorkOfQuestion * std::ssize(questions)) + (kWorkOfSolverStep * answers.steps);
    settled_ += answers.settled;
    if (answers.settled == questions.size()) continue;
    std::map<const TermData*, Attr> values;
    const std::vector<Attr> found = answers.values.value_or(std::vector<Attr>());
    for (const auto& [variable, value] : ranges::views::zip(open_[settled_].variables, found))
      values.emplace(variable.data, value);
    give_up(!answers.has_solver ? kNoSolver
            : answers.values    ? "its two sides aren't equal by exact arithmetic alone"
                                : "Z3 can't tell whether its two sides are equal",
            open_instances_[settled_].first, open_instances_[settled_].second, values);
  }
}

void Prover::give_up(std::string_view reason, const Bounds& bounds, Choices choices,
                     const std::map<const TermData*, Attr>& values) {
  Graph graph;
  choices.rewind();
  const Built built = build(graph, bounds, choices);
  for (const ValueId result : graph.results(built.root)) graph.add_output(result);
  check::Random random(task_.seed);
  // The rule may have been told that its free tensors are constant, or that its values have other readers.
  for (const auto& [are_constant, are_shared] : {std::pair(false, false), {true, false}, {false, true}}) {
    check::Sketch sketch = check::sketch_of(graph, built.root);
    sketch.target = built.target;
    for (check::Step& step : sketch.steps) {
      step.has_other_use = are_shared && &step != &sketch.steps[sketch.root];
      if (!step.is_leaf() || step.is_constant) continue;
      const std::size_t position = std::stoul(std::string(step.name.text()));
      const FreeTensor& free = built.free[position];
      step.name = Symbol(free.name);
      step.is_constant = free.is_constant || (are_constant && position > 0);
      step.contents = check::random_values(step.types.front(), check::Flavor::Plain, {}, random);
      for (std::int64_t i = 0; i < step.contents.size(); ++i) {
        const auto value = values.find(term_at(variables(free.site, step.types.front()), i).data);
        if (!values.empty())
          step.contents.set(i, value != values.end() ? value->second : Attr(free.name == "indices" ? 0 : 1));
      }
    }
    if (check::Trial trial = run_trial(task_.subject, task_.library, sketch, kTrial, random); trial.counterexample)
      throw Refuted{std::move(*trial.counterexample)};
  }
  throw Unproved{std::string(reason)};
}

}  // namespace rewrite::proof
