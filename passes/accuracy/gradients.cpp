#include "passes/accuracy/gradients.hpp"

#include <map>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/reverse.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/support/os/parallel.hpp"

namespace rewrite {
namespace {

/// Adds the nodes that compute gradients. The pattern file `balance/gradients.rules` knows them for each op.
class Differentiator {
 public:
  Differentiator(Graph& graph, const Engine& engine) : graph_(graph), engine_(engine) {}

  void want(ValueId value) { is_wanted_[value] = true; }
  [[nodiscard]] ValueId gradient_of(ValueId value) const { return gradients_.get(value); }

  void add(ValueId value, ValueId gradient) {
    const ValueId so_far = gradients_.get(value);
    gradients_[value] = so_far ? graph_.apply(builtin_op("add"), {so_far, gradient}) : gradient;
  }

  /// The nodes are in topological order.
  void propagate(const std::vector<NodeId>& nodes) {
    for (const NodeId node : nodes) {
      if (!std::ranges::any_of(graph_.operands(node), [&](ValueId each) { return is_wanted_.get(each); })) continue;
      for (const ValueId result : graph_.results(node)) want(result);
    }
    for (const NodeId node : nodes | ranges::views::reverse) {
      if (graph_.result_count(node) != 1 || !gradients_.get(graph_.result(node))) continue;
      if (!is_wanted_.get(graph_.result(node)) || graph_.type(graph_.result(node)).size() == 0) continue;
      graph_.op(node).expand ? through_definition(node) : through_op(node);
    }
  }

 private:
  void through_definition(NodeId node) {
    const NodeId first = graph_.next_node();
    const std::vector<ValueId> results = graph_.op(node).expand(graph_, graph_.arguments(node), true);
    const std::vector<NodeId> steps = cone_since(graph_, results, first);
    add(results.front(), gradients_.get(graph_.result(node)));
    propagate(steps);
  }

  void through_op(NodeId node) {
    const ValueId result = graph_.result(node);
    const std::string_view function = graph_.op(node).has(Trait::Pointwise) ? "pointwise_gradient" : "gradient";
    for (std::size_t i = 0; i < graph_.operands(node).size(); ++i) {
      const ValueId operand = graph_.operands(node)[i];
      const Type type = graph_.type(operand);
      if (!is_wanted_.get(operand) || !is_float(type.dtype()) || type.size() == 0) continue;
      const Attr gradient = engine_.call(graph_, "balance.gradients", function, {result, gradients_.get(result), i});
      if (gradient.is_value()) add(operand, gradient.value());
    }
  }

  Graph& graph_;
  const Engine& engine_;
  IdMap<ValueId, bool> is_wanted_;  ///< for itself, or on the way to a value that is
  IdMap<ValueId, ValueId> gradients_;
};

/// Has the value computed, without keeping all of it to the end.
void demand(Graph& graph, ValueId value) {
  const ValueId flat = graph.apply(builtin_op("view"), {value, Shape{graph.type(value).size()}});
  graph.add_output(graph.apply(builtin_op("sum"), {graph.apply(builtin_op("slice"), {flat, 0, 0, 1}), Shape{0}}));
}

}  // namespace

void watch_gradients(Graph graph, std::span<const Watch> watches, const Samples& samples,
                     std::span<const Answer> answers, const Engine& engine,
                     const std::function<void(const Sighting&)>& see) {
  const std::vector<NodeId> order = topological_order(graph);
  Differentiator differentiator(graph, engine);
  for (const Watch& watch : watches) differentiator.want(watch.at);
  for (const Answer& answer : answers) {
    const ValueId output = graph.value_of(graph.outputs()[answer.position()]);
    const ValueId probe = graph.add_input("", graph.type(output));
    if (is_float(graph.type(output).dtype())) differentiator.add(output, probe);
  }
  differentiator.propagate(order);

  // A watch has two slots: for what it shows, and for its gradient.
  std::multimap<ValueId, std::size_t> slots;
  for (const auto& [i, watch] : ranges::views::enumerate(watches) | ranges::views::reverse) {
    const ValueId gradient = differentiator.gradient_of(watch.at);
    if (!gradient || graph.type(gradient).size() == 0) continue;
    slots.insert({{watch.shown, 2 * i}, {gradient, (2 * i) + 1}});
    demand(graph, gradient);
    demand(graph, watch.shown);
  }
  if (slots.empty()) return;
  parallel_for(static_cast<std::int64_t>(samples.count), [&](std::int64_t sample) {
    std::vector<Tensor> inputs = samples.at(sample);
    for (const Answer& answer : answers) inputs.push_back(answer.probe((inputs.size() * samples.count) + sample));
    std::vector<Tensor> held(2 * watches.size());
    (void)evaluate(graph, inputs, [&](ValueId value, const Tensor& tensor) {
      for (auto [slot, end] = slots.equal_range(value); slot != end; ++slot) {
        held[slot->second] = cast(tensor, DType::F32);
        const std::size_t watch = slot->second / 2;
        if (!held[2 * watch] || !held[(2 * watch) + 1]) continue;
        see({static_cast<std::size_t>(sample), watch, std::exchange(held[2 * watch], {}),
             std::exchange(held[(2 * watch) + 1], {})});
      }
    });
  });
}

}  // namespace rewrite
