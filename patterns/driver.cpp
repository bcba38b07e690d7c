#include "patterns/driver.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "ir/eval/fold.hpp"
#include "ir/order.hpp"
#include "ir/support/words.hpp"
#include "ir/text/print.hpp"
#include "patterns/engine/interpreter.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kFreeRewrites = 1000;
constexpr std::size_t kRewritesPerNode = 100;
/// The rules that fire in this many rewrites past the budget are the ones that loop.
constexpr std::size_t kLoopSample = 200;
/// Rewriting a node that was itself just made counts once more for this many new nodes or steps, so that a loop can
/// neither fill memory nor run for long.
constexpr std::size_t kNodesPerRewrite = 1024;
constexpr std::size_t kStepsPerRewrite = 16384;
/// How many elements the folds of one run may add together, besides a multiple of the graph's own constants.
constexpr std::int64_t kFreeElements = std::int64_t{1} << 25;
constexpr std::int64_t kElementsPerConstantElement = 8;
/// A fold that adds fewer is not counted.
constexpr std::int64_t kFewElements = 1 << 12;

/// Of the constants that were made before `end`.
std::int64_t constant_elements(const Graph& graph, NodeId end) {
  std::int64_t elements = 0;
  for (NodeId node{0}; node < end; ++node.index) {
    if (!graph.is_live(node) || graph.result_count(node) != 1) continue;
    if (const Tensor* constant = graph.constant(graph.result(node))) elements += constant->size();
  }
  return elements;
}

class Driver {
 public:
  Driver(Graph& graph, const RuleSet& rules, const Engine& engine, const DriverOptions& options)
      : graph_(graph), rules_(rules), engine_(engine), options_(options) {}

  std::size_t run() {
    if (options_.first.index == 0) {
      graph_.erase_unused();
      for (const NodeId node : topological_order(graph_)) enqueue(node, 0);
    } else {
      for (NodeId node = options_.first; node < graph_.next_node(); ++node.index) enqueue(node, 0);
    }
    budget_ = kFreeRewrites + (kRewritesPerNode * queue_.size());
    while (!queue_.empty()) {
      const NodeId node = queue_.front();
      queue_.pop_front();
      const int levels = std::exchange(pending(node), 0) - 1;
      if (!graph_.is_live(node) || visit(node) || levels == 0) continue;
      enqueue_users(node, levels - 1);
    }
    return rewrites_;
  }

 private:
  /// 0 if the node is not queued; otherwise one more than the levels of its users to revisit with it.
  std::uint8_t& pending(NodeId node) { return pending_[{node.index - options_.first.index}]; }

  void enqueue(NodeId node, int levels) {
    if (node < options_.first || !graph_.is_live(node)) return;
    if (pending(node) == 0) queue_.push_back(node);
    pending(node) = std::max(pending(node), static_cast<std::uint8_t>(levels + 1));
  }

  void enqueue_users(NodeId node, int levels) {
    for (std::size_t i = 0; i < graph_.result_count(node); ++i) {
      graph_.for_each_user(graph_.result(node, i), [&](NodeId user) { enqueue(user, levels); });
    }
  }

  bool visit(NodeId node) {
    const NodeId first_new = graph_.next_node();
    graph_.set_provenance(graph_.origin_id(node));
    if (const std::optional<std::vector<ValueId>> folded = try_fold(graph_, node)) {
      replace(node, *folded, first_new);
      return true;
    }
    RuleSet::Candidates candidates = engine_.candidates(rules_, graph_, node);
    while (const Rule* rule = candidates.next()) {
      const std::optional<Rewrite> rewrite = engine_.try_rule(graph_, *rule, node, nullptr, &candidates);
      if (!rewrite) continue;
      if (replaces_older_node(*rewrite) || (options_.accept && !options_.accept(*rewrite))) {
        graph_.erase_unused(rewrite->first_new);
        continue;
      }
      count(*rewrite, static_cast<std::size_t>(candidates.steps()));
      for (const auto& [sibling, replacement] : rewrite->siblings) {
        enqueue_users(graph_.producer(sibling), rules_.reach() - 1);
        graph_.replace_uses(sibling, replacement);
      }
      replace(node, rewrite->replacement, rewrite->first_new);
      for (const auto& entry : rewrite->siblings) erase(graph_.producer(entry.first));
      return true;
    }
    return false;
  }

  /// A trial lowering is undone by erasing what it added, so it must leave the nodes before it alone.
  [[nodiscard]] bool replaces_older_node(const Rewrite& rewrite) const {
    return std::ranges::any_of(rewrite.siblings,
                               [&](const auto& entry) { return graph_.producer(entry.first) < options_.first; });
  }

  void replace(NodeId node, const std::vector<ValueId>& replacement, NodeId first_new) {
    enqueue_users(node, rules_.reach() - 1);
    for (std::size_t i = 0; i < replacement.size(); ++i) {
      if (!replacement[i]) continue;
      count_growth(node, replacement[i], first_new);
      graph_.replace_uses(graph_.result(node, i), replacement[i]);
    }
    graph_.erase_unused(first_new);
    erase(node);
    if (graph_.facts().has_outdated()) {
      for (const NodeId outdated : graph_.facts().take_outdated()) enqueue(outdated, rules_.reach());
    }
    // New nodes go first, so that their users meet them in their final form.
    for (NodeId added = graph_.next_node(); added.index-- > first_new.index;) {
      if (!graph_.is_live(added) || pending(added) != 0) continue;
      pending(added) = 1;
      queue_.push_front(added);
    }
  }

  void erase(NodeId node) {
    survivors_.clear();
    graph_.erase_if_unused(node, &survivors_);
    for (const NodeId survivor : survivors_) {
      if (graph_.is_live(survivor)) revisit_with_fewer_uses(survivor);
    }
  }

  /// A value that is down to one use may now match `only`, and a rule may now leave out a result that has none.
  void revisit_with_fewer_uses(NodeId node) {
    if (graph_.result_count(node) > 1) {
      // Its users are reached when its turn comes, so that many lost uses cost one pass over its results.
      enqueue(node, rules_.reach());
    } else if (graph_.has_one_use(graph_.result(node))) {
      enqueue_users(node, rules_.reach() - 1);
    }
  }

  /// Each fold is bounded by its operands, but a chain of them could double a constant again and again.
  void count_growth(NodeId node, ValueId replacement, NodeId first_new) {
    const Tensor* made = graph_.constant(replacement);
    if (made == nullptr || made->size() < kFewElements || graph_.producer(replacement) < first_new) return;
    std::int64_t largest = 0;
    for (const ValueId operand : graph_.operands(node)) {
      if (graph_.constant(operand) != nullptr) largest = std::max(largest, graph_.type(operand).size());
    }
    if (made->size() - largest < kFewElements || options_.first.index != 0) return;
    if (!room_) room_ = kFreeElements + (kElementsPerConstantElement * constant_elements(graph_, first_new));
    *room_ -= made->size() - largest;
    if (*room_ >= 0) return;
    throw error("folding constants goes past the limit of 2^25 new elements, and {} for each that the model stores",
                kElementsPerConstantElement)
        .with_note("at " + print_node(graph_, node))
        .with_help("compute the large tensors once, and keep them in buffers");
  }

  void count(const Rewrite& rewrite, std::size_t steps) {
    const Rule& rule = rewrite.rule;
    const std::size_t added = graph_.next_node().index - rewrite.first_new.index;
    ++rewrites_;
    spent_ += 1 + (rewrite.node < first_made_ ? 0 : std::max(added / kNodesPerRewrite, steps / kStepsPerRewrite));
    if (spent_ <= budget_) return;
    looping_[rule.name.text()] = &rule;
    if (spent_ < budget_ + kLoopSample) return;
    const std::string names = joined(looping_, [](const auto& entry) { return fmt::format("`{}`", entry.first); });
    Error failure = error("rewriting doesn't end: {} still fire{} after {} rewrites", names,
                          looping_.size() == 1 ? "s" : "", std::min(rewrites_, budget_))
                        .at(rule.span())
                        .with_help("add a guard, so that no rule matches what it or another has just made");
    for (const auto& [name, each] : looping_)
      failure = failure.with_note(fmt::format("`{}` is at {}", name, each->span().place()));
    throw Error(failure);
  }

  Graph& graph_;
  const RuleSet& rules_;
  const Engine& engine_;
  const DriverOptions& options_;
  std::deque<NodeId> queue_;
  IdMap<NodeId, std::uint8_t> pending_;
  std::vector<NodeId> survivors_;
  std::size_t rewrites_ = 0;
  std::size_t budget_ = 0;
  std::size_t spent_ = 0;
  NodeId first_made_ = graph_.next_node();
  std::optional<std::int64_t> room_;  ///< for the elements that folds add; found when it is first needed
  std::map<std::string_view, const Rule*> looping_;
};

}  // namespace

Attr Engine::call(Graph& graph, std::string_view module, std::string_view function,
                  const std::vector<Attr>& arguments) const try {
  return Interpreter({graph, capabilities}).call(library.function(module, function), arguments);
} catch (const MissSignal&) {
  return {};
}

const OpDef& Engine::op(std::string_view name) const {
  const OpDef* found = library.ops().find(name);
  if (found == nullptr) throw error("the compiler needs the op `{}`, which no pattern file declares", name);
  return *found;
}

std::size_t apply_rules(Graph& graph, const RuleSet& rules, const Engine& engine, const DriverOptions& options) {
  const std::size_t rewrites = Driver(graph, rules, engine, options).run();
  graph.set_provenance({});
  return rewrites;
}

std::size_t import_ops(Graph& graph, const Engine& engine) {
  const auto sweep = [&](const RuleSet& rules) {
    for (NodeId node{0}; node < graph.next_node(); ++node.index) {
      if (graph.is_live(node) && rules.has_rules_for(graph.op(node))) return apply_rules(graph, rules, engine);
    }
    return std::size_t{0};
  };
  // Rules get a sweep of their own, or the ops under their roots would be gone by the time that they are tried.
  const std::vector<const Rule*> rules = rules_of(engine.library, {Phase::Import}, engine.capabilities);
  const std::size_t rewrites = sweep(RuleSet(rules));
  return rewrites + sweep(RuleSet(with_definitions(rules, engine.library, false)));
}

}  // namespace rewrite
