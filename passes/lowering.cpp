#include "passes/lowering.hpp"

#include <algorithm>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/reverse.hpp>
#include <range/v3/view/transform.hpp>

#include "ir/order.hpp"
#include "ir/text/print.hpp"
#include "patterns/engine/interpreter.hpp"

namespace rewrite {
namespace {

using Cause = Rejection::Cause;

/// These stop rules that feed each other. Real lowerings nest less than ten deep.
constexpr int kMostDepth = 40;
constexpr std::int64_t kMostAttempts = 200'000;
/// So that slow rules can't loop for long, their steps count as further levels, and as attempts if they were in vain.
constexpr std::int64_t kStepsPerLevel = 1 << 19;
constexpr std::int64_t kStepsPerAttempt = 1 << 7;

RuleSet lowering_rules(const Target& target, const Engine& engine) {
  std::vector<const Rule*> rules = target.vocabulary == TargetVocabulary::Host
                                       ? rules_of(engine.library, {Phase::Host}, engine.capabilities)
                                       : rules_of(engine.library, {Phase::Lower, Phase::Legalize}, engine.capabilities);
  return RuleSet(with_definitions(std::move(rules), engine.library, true));
}

/// Whether the op only rearranges, so that layout may yet remove it.
bool is_for_layout(const Target& target, const OpDef& op) {
  static const OpDef& view = builtin_op("view");
  return &op == &target.transposition() || (&op == &view && target.vocabulary == TargetVocabulary::Core);
}

}  // namespace

/// A replacement, held by pinned nodes. They follow its values as those are lowered in turn.
struct Lowerer::Attempt {
  Attempt(Graph& graph, NodeId first_new, const std::vector<ValueId>& values) : first(first_new) {
    static const OpDef& pin = builtin_op("output");
    for (const ValueId value : values) pins.push_back(value ? graph.add(pin, {value}) : NodeId());
    graph.erase_unused(first);
  }

  [[nodiscard]] std::vector<ValueId> values(const Graph& graph) const {
    const auto held_by = [&](NodeId pin) { return pin ? graph.operands(pin).front() : ValueId(); };
    return pins | ranges::views::transform(held_by) | ranges::to_vector;
  }

  /// Whether the node may stay until the layout is chosen, which it can't if this fuses it with an op before it.
  [[nodiscard]] bool may_wait(const Graph& graph, const Target& target, NodeId node) const {
    const auto is_mine = [&](NodeId user) { return user >= first; };
    return is_for_layout(target, graph.op(node)) &&
           (target.vocabulary == TargetVocabulary::Tosa || graph.any_user(graph.operands(node).front(), is_mine));
  }

  /// Whatever nothing else uses by now goes.
  void release(Graph& graph) const {
    for (const NodeId pin : pins) {
      if (pin) graph.erase(pin);
    }
    graph.erase_unused(first);
  }

  NodeId first;
  std::vector<NodeId> pins;
};

Lowerer::Lowerer(const Target& target, const Engine& engine)
    : target_(target),
      engine_(engine),
      rules_(lowering_rules(target, engine)),
      preparations_(target.vocabulary == TargetVocabulary::Host ? RuleSet({}) : engine.rules({Phase::Prepare})) {}

void Lowerer::start(bool defer_transpositions) {
  defers_transpositions_ = defer_transpositions;
  attempts_left_ = kMostAttempts;
}

/// That the target merely lacks the op has no reason yet: it says nothing until the rules have been tried.
std::optional<Rejection> Lowerer::objection_to(Graph& graph, NodeId node) const {
  return target_.speaks(graph.op(node)) ? target_.broken_limit(graph, node) : Rejection();
}

std::variant<Fragment, Rejection> Lowerer::lower_beside(Graph& graph, NodeId node) {
  start(true);
  const NodeId first = graph.next_node();
  const std::optional<Rejection> objection = objection_to(graph, node);
  if (!objection || (is_for_layout(target_, graph.op(node)) && may_stand(graph, {node}))) {
    const Attempt copy(graph, first, graph.results(graph.add_copy(graph, node, graph.operands(node))));
    return Fragment{first, graph.next_node(), copy.values(graph)};
  }
  start(true);
  std::variant<Attempt, Rejection> outcome = try_rules(graph, node, 0);
  if (const Attempt* attempt = std::get_if<Attempt>(&outcome))
    return Fragment{first, graph.next_node(), attempt->values(graph)};
  return objection->cause == Cause::NoRule ? std::get<Rejection>(std::move(outcome)) : *objection;
}

std::optional<Rejection> Lowerer::lower_in_place(Graph& graph, NodeId node) {
  start(false);
  return settle(graph, node, 0);
}

bool Lowerer::may_stand(Graph& graph, const std::vector<NodeId>& nodes) {
  start(true);
  return std::ranges::none_of(nodes, [&](NodeId node) {
    if (!objection_to(graph, node)) return false;
    if (!is_for_layout(target_, graph.op(node))) return true;
    const Attempt use(graph, graph.next_node(), graph.results(node));  // a rule replaces only what is used
    const std::variant<Attempt, Rejection> outcome = try_rules(graph, node, 0);
    const Attempt* attempt = std::get_if<Attempt>(&outcome);
    const bool fails = attempt == nullptr || !attempt->may_wait(graph, target_, node);
    if (attempt != nullptr) attempt->release(graph);
    use.release(graph);
    return fails;
  });
}

std::optional<Rejection> Lowerer::settle(Graph& graph, NodeId node, int depth) {
  const std::optional<Rejection> objection = objection_to(graph, node);
  if (!objection) return std::nullopt;
  if (depth > 0 && graph.op(node).vocabulary == Vocabulary::Framework && target_.capabilities.has("final_operators"))
    return objection->cause == Cause::NoRule ? Rejection{Cause::NoRule, target_.name + " has no operator for that"}
                                             : objection;
  std::variant<Attempt, Rejection> outcome = try_rules(graph, node, depth);
  const Attempt* attempt = std::get_if<Attempt>(&outcome);
  if (attempt == nullptr)
    return objection->cause == Cause::NoRule ? std::get<Rejection>(std::move(outcome)) : objection;

  const bool is_deferred = defers_transpositions_ && attempt->may_wait(graph, target_, node);
  const std::vector<ValueId> values = attempt->values(graph);
  for (std::size_t i = 0; i < values.size() && !is_deferred; ++i) {
    if (values[i]) graph.replace_uses(graph.result(node, i), values[i]);
  }
  attempt->release(graph);
  if (!is_deferred) graph.erase_if_unused(node);
  return std::nullopt;
}

std::variant<Lowerer::Attempt, Rejection> Lowerer::try_rules(Graph& graph, NodeId node, int depth) {
  // What went wrong with a rule that applied says more than why another one didn't apply.
  std::optional<Rejection> failure;
  RuleSet::Candidates candidates = engine_.candidates(rules_, graph, node);
  while (const Rule* rule = candidates.next()) {
    if (depth >= kMostDepth || --attempts_left_ < 0) {
      return Rejection{Cause::BadRule, fmt::format("lowering doesn't end: `{}` keeps being tried", rule->name.text()),
                       rule->span()};
    }
    const std::int64_t earlier_steps = candidates.steps();
    std::optional<Rewrite> rewrite;
    try {
      if (std::optional<Rewrite> built = engine_.try_rule(graph, *rule, node, nullptr, &candidates))
        rewrite.emplace(std::move(*built));
    } catch (const Error& refused) {
      // Mostly type inference, which knows what the target's ops can't do.
      if (!failure) failure = Rejection{Cause::BadRule, refused.message(), rule->span()};
    }
    const std::int64_t steps = candidates.steps() - earlier_steps;
    if (rewrite) {
      const int levels = 1 + (depth == 0 ? 0 : static_cast<int>(steps / kStepsPerLevel));
      Attempt attempt(graph, rewrite->first_new, rewrite->replacement);
      std::optional<Rejection> rejection = settle_new_nodes(graph, attempt, depth + levels);
      if (!rejection) return attempt;
      attempt.release(graph);
      if (!failure) failure = std::move(rejection);
    }
    attempts_left_ -= steps / kStepsPerAttempt;
  }
  if (!failure) failure = first_stated_reason(graph, node);
  if (failure) return std::move(*failure);
  return Rejection{Cause::NoRule,
                   fmt::format("{} has no way to run {}", target_.name, print_node(graph, subject_of(graph, node)))};
}

/// Wording a miss costs more than the miss, so the rules are tried again for that once all have missed.
std::optional<Rejection> Lowerer::first_stated_reason(Graph& graph, NodeId node) const {
  const NodeId first_new = graph.next_node();
  for (const Rule* rule : rules_.fitting(graph, node)) {
    Miss miss;
    const bool applies = Interpreter({graph, engine_.capabilities}).apply(*rule, node, &miss).has_value();
    graph.erase_unused(first_new);
    if (!applies && miss.is_reason) return Rejection{Cause::Guard, std::move(miss.text), miss.span};
  }
  return std::nullopt;
}

std::optional<Rejection> Lowerer::settle_new_nodes(Graph& graph, const Attempt& attempt, int depth) {
  apply_rules(graph, preparations_, engine_, {.first = attempt.first});
  const std::vector<NodeId> order = cone_since(graph, attempt.values(graph), attempt.first);
  for (const NodeId node : order | ranges::views::reverse) {
    if (!graph.is_live(node)) continue;
    if (std::optional<Rejection> rejection = settle(graph, node, depth)) return rejection;
  }
  return std::nullopt;
}

}  // namespace rewrite
