#include "passes/branch_order.hpp"

#include <algorithm>

#include "ir/order.hpp"

namespace rewrite {
namespace {

/// What it takes to compute each value, as if no branches shared anything.
class BranchNeeds {
 public:
  explicit BranchNeeds(const Graph& graph) : graph_(graph) {
    for (const NodeId node : topological_order(graph)) {
      if (graph.result_count(node) == 0 || graph.constant(graph.result(node)) != nullptr) continue;
      Need need;
      for (const ValueId operand : in_best_order(node)) {
        const Need own = needs_.get(operand);
        need = {std::max(need.peak, need.held + own.peak), need.held + own.held, need.is_shared || own.is_shared};
      }
      const bool is_view = graph.op(node).has(Trait::Idle) && graph.op(node).has(Trait::Rearranges);
      if (!is_view && !is_accumulator(graph, graph.result(node))) {
        std::int64_t bytes = 0;
        for (const Type type : graph.result_types(node)) bytes += type.bytes();
        need = {std::max(need.peak, need.held + bytes), bytes, graph.operands(node).empty()};
      }
      // Sharing can make these grow without bound.
      for (const ValueId value : graph.results(node)) {
        needs_[value] = {std::min(need.peak, kMaxElements), std::min(need.held, kMaxElements),
                         need.is_shared || !graph.has_one_use(value)};
      }
    }
  }

  [[nodiscard]] std::vector<ValueId> in_best_order(NodeId node) const {
    std::vector<ValueId> operands(graph_.operands(node).begin(), graph_.operands(node).end());
    std::ranges::stable_sort(operands, std::greater(), [&](ValueId value) { return freed_by(value); });
    return operands;
  }

  /// 0 for a value that is there anyway.
  [[nodiscard]] std::int64_t freed_by(ValueId value) const {
    const Need need = needs_.get(value);
    return need.is_shared ? 0 : need.peak - need.held;
  }

 private:
  struct Need {
    std::int64_t peak = 0;
    std::int64_t held = 0;  ///< once it is computed
    bool is_shared = false;
  };

  const Graph& graph_;
  IdMap<ValueId, Need> needs_;
};

}  // namespace

bool is_accumulator(const Graph& graph, ValueId value) {
  return graph.op(graph.producer(value)).vocabulary == Vocabulary::Tosa && bit_width(graph.type(value).dtype()) > 16;
}

std::vector<NodeId> depth_first(const Graph& graph, std::span<const ValueId> roots,
                                const std::function<std::vector<ValueId>(NodeId)>& operands_of) {
  struct Pending {
    NodeId node;
    bool has_operands;
  };
  std::vector<Pending> stack;
  const auto push = [&](std::span<const ValueId> values) {
    for (auto value = values.rbegin(); value != values.rend(); ++value)
      stack.push_back({graph.producer(*value), false});
  };
  std::vector<NodeId> order;
  IdMap<NodeId, bool> is_seen;
  for (push(roots); !stack.empty();) {
    const auto [node, has_operands] = stack.back();
    stack.pop_back();
    if (has_operands) order.push_back(node);
    if (is_seen.get(node)) continue;
    is_seen[node] = true;
    stack.push_back({node, true});
    push(operands_of(node));
  }
  return order;
}

std::vector<NodeId> hungriest_first(const Graph& graph, std::span<const ValueId> roots) {
  const BranchNeeds needs(graph);
  return depth_first(graph, roots, [&](NodeId node) { return needs.in_best_order(node); });
}

std::optional<Graph> with_hungriest_last(Graph graph) {
  const BranchNeeds needs(graph);
  bool has_changed = false;
  for (const NodeId node : topological_order(graph)) {
    if (!graph.op(node).has(Trait::Commutative) || graph.operand_types(node)[0] != graph.operand_types(node)[1])
      continue;
    const ValueId first = graph.operands(node)[0];
    const ValueId last = graph.operands(node)[1];
    if (needs.freed_by(last) == 0 || needs.freed_by(first) <= needs.freed_by(last)) continue;
    graph.set_operand(node, 0, last);
    graph.set_operand(node, 1, first);
    has_changed = true;
  }
  return has_changed ? std::optional(std::move(graph)) : std::nullopt;
}

}  // namespace rewrite
