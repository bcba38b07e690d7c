#include "passes/quantize/observers.hpp"

#include <algorithm>

#include <range/v3/view/reverse.hpp>

#include "ir/eval/fold.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"

namespace rewrite {
namespace {

/// A longer function is cut into several tables, so that `pointwise_source` sees the whole of each.
constexpr int kMostStepsInTable = 100;

bool is_quantize(const OpDef& op) {
  static const OpDef& per_tensor = builtin_op("quantize");
  static const OpDef& per_channel = builtin_op("quantize_channels");
  return &op == &per_tensor || &op == &per_channel;
}

bool is_dequantize(const OpDef& op) {
  static const OpDef& per_tensor = builtin_op("dequantize");
  static const OpDef& per_channel = builtin_op("dequantize_channels");
  return &op == &per_tensor || &op == &per_channel;
}

class Placer {
 public:
  Placer(Graph& graph, const OpDef& observe) : graph_(graph), observe_(observe) {}

  void run(const std::function<bool(NodeId)>& selects) {
    const std::vector<NodeId> order = topological_order(graph_);
    for (const NodeId node : order) selected_[node] = can_quantize(node) && (!selects || selects(node));
    for (const NodeId node : order) find_table(node);
    for (const NodeId node : order | ranges::views::reverse) end_table_in_floats(node);
    for (const NodeId node : order) {
      for (std::size_t i = 0; i < graph_.operands(node).size(); ++i) {
        const ValueId operand = graph_.operands(node)[i];
        if (needs_observer(node, operand)) graph_.set_operand(node, i, observed(operand, node));
      }
    }
    graph_.set_provenance({});
  }

 private:
  /// The function of one float tensor that a pointwise node computes.
  struct Table {
    ValueId source;
    int steps = 0;         ///< at least the number of its ops
    bool goes_on = false;  ///< whether users may extend it
  };

  [[nodiscard]] bool can_quantize(NodeId node) const {
    const OpDef& op = graph_.op(node);
    return op.vocabulary == Vocabulary::Core && !graph_.operands(node).empty() && graph_.result_count(node) > 0 &&
           !is_quantize(op) && !is_dequantize(op) && !is_constant(graph_, graph_.result(node));
  }

  [[nodiscard]] bool is_step(NodeId node) const { return selected_.get(node) && fits_in_table(graph_.op(node)); }

  void find_table(NodeId node) {
    if (!is_step(node)) return;
    Table table{.steps = 1};
    for (const ValueId operand : graph_.operands(node)) {
      if (is_splat(graph_, operand)) continue;
      const Table before = tables_.get(graph_.producer(operand));
      const ValueId source = before.goes_on ? before.source : operand;
      if (table.source && table.source != source) return;
      table.source = source;
      table.steps += before.goes_on ? before.steps : 0;
    }
    const ValueId result = graph_.result(node);
    if (!table.source || !is_float(graph_.type(table.source).dtype())) return;
    if (graph_.type(table.source).size() != graph_.type(result).size()) return;
    // A value that has to exist anyway is the better source for what follows it.
    table.goes_on = table.steps < kMostStepsInTable;
    graph_.for_each_user(result, [&](NodeId user) { table.goes_on = table.goes_on && is_step(user); });
    tables_[node] = table;
  }

  /// A table gives codes, so a test such as `abs(x) > 1` that ends a function is an op of its own.
  void end_table_in_floats(NodeId node) {
    const Table table = tables_.get(node);
    if (table.steps <= 1 || is_float(graph_.type(graph_.result(node)).dtype())) return;
    graph_.for_each_user(graph_.result(node), [&](NodeId user) {
      if (tables_.get(user).source != table.source) tables_[node] = {};
    });
  }

  [[nodiscard]] bool needs_observer(NodeId user, ValueId operand) const {
    const NodeId producer = graph_.producer(operand);
    if (!is_float(graph_.type(operand).dtype())) return false;
    if (is_dequantize(graph_.op(producer)) || is_quantize(graph_.op(user))) return false;
    if (const ValueId source = tables_.get(user).source) return operand == source;
    return selected_.get(user) || selected_.get(producer);
  }

  ValueId observed(ValueId value, NodeId user) {
    const NodeId producer = graph_.producer(value);
    if (observers_.get(value) && !is_constant(graph_, value)) return observers_.get(value);
    graph_.set_provenance(graph_.origin_id(graph_.origin(producer) != nullptr ? producer : user));
    const std::vector<Type> type{graph_.type(value)};
    return observers_[value] = graph_.result(graph_.add(observe_, {value}, type));
  }

  Graph& graph_;
  const OpDef& observe_;
  IdMap<NodeId, bool> selected_;
  IdMap<NodeId, Table> tables_;
  IdMap<ValueId, ValueId> observers_;
};

}  // namespace

bool fits_in_table(const OpDef& op) { return op.has(Trait::Pointwise) && !is_quantize(op) && !is_dequantize(op); }

void place_observers(Graph& graph, const OpDef& observe, const std::function<bool(NodeId)>& selects) {
  Placer(graph, observe).run(selects);
}

}  // namespace rewrite
