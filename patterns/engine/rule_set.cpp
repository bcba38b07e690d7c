#include "patterns/engine/rule_set.hpp"

#include <algorithm>
#include <utility>

#include <range/v3/view/filter.hpp>

#include "patterns/engine/interpreter.hpp"

namespace rewrite {
namespace {

/// Guards may look further than the pattern, through `is`.
constexpr int kLeastReach = 3;
constexpr int kMostReach = 64;
constexpr std::size_t kMemos = 1024;
/// Memos don't pay for the time that it takes to clear them until this many nodes have been met.
constexpr std::size_t kLookupsWithoutMemos = 64;

/// The op that the pattern insists on, or null.
const OpDef* required_op(const Pattern& pattern) {
  if (pattern.kind == Pattern::Kind::Op) return pattern.op;
  using enum Pattern::Kind;
  const bool wraps = !pattern.parts.empty() &&
                     (pattern.kind == Bind || pattern.kind == Same || pattern.kind == Constant || pattern.kind == Only);
  return wraps ? required_op(pattern.parts.front()) : nullptr;
}

/// The op that makes a node's argument, or null if that is no single tensor.
const OpDef* op_of_argument(const Graph& graph, NodeId node, std::size_t param) {
  const std::vector<Attr>& stored = graph.stored_arguments(node);
  if (param >= stored.size() || !stored[param].is_value()) return nullptr;
  return &graph.op(graph.producer(graph.operands(node)[stored[param].value().index]));
}

bool may_match(const Rule& rule, const OpDef* first, const OpDef* second) {
  if (rule.pattern.kind != Pattern::Kind::Op) return true;
  const auto fits = [&](std::size_t param, const OpDef* found) {
    const OpDef* required = param < rule.pattern.parts.size() ? required_op(rule.pattern.parts[param]) : nullptr;
    return required == nullptr || required == found;
  };
  return (fits(0, first) && fits(1, second)) || (rule.pattern.commutes && fits(0, second) && fits(1, first));
}

/// The compiler tells the runs of `cleanup` apart by features, which rules of version 1 ask about themselves.
bool runs_in(const Rule& rule, Phase phase, const Capabilities& capabilities) {
  if (rule.is_claim || !rule.phase) return false;
  if (phase != Phase::Cleanup) return rule.phase == phase;
  return rule.phase == phase || rule.phase == (capabilities.has("laid_out") ? Phase::Polish : Phase::Arrange) ||
         (rule.phase == Phase::Turn && capabilities.has("turning"));
}

bool holds(const Function& condition, const Capabilities& capabilities) {
  Graph nothing;
  try {
    return Interpreter({nothing, capabilities}).call(condition, {}).boolean();
  } catch (const MissSignal&) {
    return false;
  }
}

}  // namespace

RuleSet::Candidates::Candidates(Memo& memo) : memo_(&memo), held_(std::exchange(memo, {})), rules_(held_.rules) {}

void RuleSet::Candidates::rule_out() {
  if (memo_ == nullptr) return;
  held_.rules[next_ - 1] = nullptr;
  has_gaps_ = true;
}

void RuleSet::Candidates::give_back() {
  if (has_gaps_) std::erase(held_.rules, nullptr);
  *memo_ = std::move(held_);
}

RuleSet::RuleSet(const std::vector<const Rule*>& rules) : reach_(kLeastReach) {
  for (const Rule* rule : rules) {
    for (const OpDef* root : rule->roots) {
      if (root->id >= by_root_.size()) by_root_.resize(2 * (std::size_t{root->id} + 1));
      ++by_root_[root->id].count;
    }
  }
  std::uint32_t total = 0;
  for (Root& root : by_root_) {
    root.first = total;
    total += std::exchange(root.count, 0);  // it grows again as the run is filled
  }
  rules_.resize(total);
  for (const Rule* rule : rules) {
    for (const OpDef* op : rule->roots) {
      Root& root = by_root_[op->id];
      rules_[root.first + root.count++] = rule;
    }
  }
}

std::span<const Rule* const> RuleSet::rooted_at(const OpDef& op) const {
  if (!has_rules_for(op)) return {};
  Root& root = by_root_[op.id];
  const std::span<const Rule* const> rules = std::span(rules_).subspan(root.first, root.count);
  if (root.is_read) return rules;
  for (const Rule* rule : rules) {
    read_whole(*rule);
    reach_ = std::clamp(rule->pattern.depth, reach_, kMostReach);
  }
  root.is_read = true;
  return rules;
}

RuleSet::Candidates RuleSet::candidates(const Graph& graph, NodeId node, const Capabilities& capabilities) const {
  if (!has_rules_for(graph.op(node))) return Candidates();
  if (memos_.empty()) {
    if (++lookups_ <= kLookupsWithoutMemos) return Candidates(fitting(graph, node));
    memos_.resize(kMemos);
    capabilities_of_memos_ = &capabilities;
  }
  if (&capabilities != capabilities_of_memos_) return Candidates(fitting(graph, node));

  const Neighbourhood neighbourhood = Neighbourhood::of(graph, node);
  // Two slots for each hash, so that two neighbourhoods that recur don't keep evicting each other.
  Memo* const pair = &memos_[neighbourhood.hash() % kMemos & ~std::size_t{1}];
  Memo* memo = pair[0].neighbourhood == neighbourhood ? pair : pair + 1;
  if (memo->neighbourhood != neighbourhood) {
    std::swap(pair[0], pair[1]);
    memo = pair;
    const std::span<const Rule* const> rules = fitting(graph, node);
    memo->rules.assign(rules.begin(), rules.end());
    memo->neighbourhood = neighbourhood;
  }
  return memo->rules.empty() ? Candidates() : Candidates(*memo);
}

std::span<const Rule* const> RuleSet::fitting(const Graph& graph, NodeId node) const {
  const OpDef& op = graph.op(node);
  const OpDef* first = op_of_argument(graph, node, 0);
  const OpDef* second = op_of_argument(graph, node, 1);
  const auto code = [](const OpDef* each) { return each == nullptr ? 0 : std::uint64_t{each->id} + 1; };
  const auto [entry, is_new] =
      by_root_and_operands_.try_emplace((code(&op) << 42) | (code(first) << 21) | code(second));
  if (is_new) {
    for (const Rule* rule : rooted_at(op)) {
      if (may_match(*rule, first, second)) entry->second.push_back(rule);
    }
  }
  return entry->second;
}

std::vector<const Rule*> rules_of(const Library& library, std::initializer_list<Phase> phases,
                                  const Capabilities& capabilities) {
  std::unordered_map<const Function*, bool> conditions{{nullptr, true}};
  std::vector<const Rule*> selected;
  for (const Phase phase : phases) {
    for (const Rule* rule : library.rule_outlines() | ranges::views::filter([&](const Rule* each) {
                              return runs_in(*each, phase, capabilities);
                            })) {
      if (!conditions.contains(rule->condition)) conditions[rule->condition] = holds(*rule->condition, capabilities);
      if (conditions[rule->condition]) selected.push_back(rule);
    }
  }
  return selected;
}

std::vector<const Rule*> with_definitions(std::vector<const Rule*> rules, const Library& library, bool composites_too) {
  for (const Rule* rule : library.rule_outlines()) {
    if (rule->is_definition && (composites_too || rule->root->vocabulary == Vocabulary::Framework))
      rules.push_back(rule);
  }
  return rules;
}

}  // namespace rewrite
