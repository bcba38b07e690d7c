#include "passes/quantize/sharing.hpp"

#include <algorithm>
#include <optional>

#include <boost/pending/disjoint_sets.hpp>
#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/reverse.hpp>

#include "ir/eval/fold.hpp"
#include "ir/order.hpp"

namespace rewrite {
namespace {

/// Whether each of its results takes many weights, so that 16 bits for its first operand cost it most.
bool is_dense_layer(const Graph& graph, NodeId node) {
  const OpDef& op = graph.op(node);
  if (!op.has(Trait::Multiplies) || !op.find_param("weight")) return false;
  return !op.find_param("groups") || graph.argument(node, "groups").integer() == 1;
}

}  // namespace

std::vector<Observer> find_observers(const Graph& graph, const OpDef& observe) {
  std::vector<Observer> observers;
  IdMap<ValueId, std::optional<std::size_t>> positions;
  for (const NodeId node : topological_order(graph)) {
    if (&graph.op(node) != &observe) continue;
    positions[graph.result(node)] = observers.size();
    const Attr by = graph.argument(node, "by");
    observers.push_back({node, 0, by.is_none() ? graph.operands(node).front() : by.value()});
  }

  boost::disjoint_sets_with_storage<> groups(observers.size());
  const auto join = [&](ValueId a, ValueId b) {
    if (positions.get(a) && positions.get(b)) groups.union_set(*positions.get(a), *positions.get(b));
  };
  IdMap<ValueId, std::size_t> uses_spoken_for;
  for (const Observer& observer : observers) {
    for (const ValueId other : graph.argument(observer.node, "like").values()) {
      join(graph.result(observer.node), other);
      // One use is in `like`, and the other leads to the observed value.
      if (!graph.argument(observer.node, "by").is_none()) uses_spoken_for[other] += 2;
    }
  }
  // What a call leaves in a buffer must come through the next call's rounding unchanged.
  for (const Output& output : graph.outputs()) {
    if (!output.updates || !graph.inputs()[*output.updates].state) continue;
    graph.for_each_user(graph.inputs()[*output.updates].value, [&](NodeId user) {
      if (&graph.op(user) == &observe) join(graph.result(user), graph.value_of(output));
    });
  }

  for (auto&& [i, observer] : ranges::views::enumerate(observers)) {
    const ValueId value = graph.result(observer.node);
    observer.group = groups.find_set(i);
    if (graph.users(value).size() == uses_spoken_for.get(value)) observer.measured = {};
  }
  return observers;
}

std::vector<std::optional<Width>> group_widths(const Graph& graph, const std::vector<Observer>& observers,
                                               const QuantizerOptions& options) {
  const auto& width_of = options.width;
  const auto raise = [](std::optional<Width>& held, const std::optional<Width>& other) {
    if (other && (!held || other->rank > held->rank)) held = other;
  };
  IdMap<NodeId, bool> is_observer;
  for (const Observer& observer : observers) is_observer[observer.node] = true;
  // Ops with no observer between them, such as a convolution and its ReLU, write one value together.
  IdMap<NodeId, std::optional<Width>> writers;
  for (const NodeId node : topological_order(graph)) {
    if (is_observer.get(node) || graph.operands(node).empty() || graph.result_count(node) == 0) continue;
    if (!is_float(graph.type(graph.result(node)).dtype()) || is_constant(graph, graph.result(node))) continue;
    raise(writers[node], width_of(graph.origin_id(node)));
    for (const ValueId operand : graph.operands(node)) raise(writers[node], writers.get(graph.producer(operand)));
  }

  std::vector<std::optional<Width>> widths(observers.size());
  for (const Observer& observer : observers) {
    const NodeId writer = graph.producer(graph.operands(observer.node).front());
    const OriginId input = options.input_layers.get(graph.operands(observer.node).front());
    const bool is_given = !is_observer.get(writer) && !writers.get(writer) && !input;
    if (input) raise(widths[observer.group], width_of(input));
    raise(widths[observer.group], writers.get(writer));
    graph.for_each_user(graph.result(observer.node), [&](NodeId reader) {
      if (is_observer.get(reader) || graph.result_count(reader) == 0) return;
      const Width width = width_of(graph.origin_id(reader));
      if (width.claims_operands || is_given) raise(widths[observer.group], width);
    });
  }
  return widths;
}

std::vector<bool> groups_asked_wide(const Graph& graph, const std::vector<Observer>& observers) {
  // One more than the number of layers that the request may still pass, or 0 where none has come.
  IdMap<NodeId, std::int64_t> reach;
  IdMap<NodeId, bool> is_observer;
  for (const Observer& observer : observers) {
    is_observer[observer.node] = true;
    const std::int64_t layers = graph.argument(observer.node, "wide_layers").integer();
    if (layers > 0) reach[observer.node] = std::min<std::int64_t>(layers, std::ssize(observers)) + 1;
  }
  const std::vector<NodeId> order = topological_order(graph);
  for (const NodeId node : order | ranges::views::reverse) {
    const bool is_layer = graph.op(node).has(Trait::Multiplies);
    const std::int64_t left = reach.get(node) - (is_layer ? 1 : 0);
    if (left <= 0) continue;
    const std::span<const ValueId> operands = graph.operands(node);
    for (const ValueId operand : is_layer || is_observer.get(node) ? operands.first(1) : operands) {
      const NodeId producer = graph.producer(operand);
      reach[producer] = std::max(reach.get(producer), left);
    }
  }
  std::vector<bool> is_wide(observers.size());
  for (const Observer& observer : observers) {
    if (reach.get(observer.node) > 0) is_wide[observer.group] = true;
  }
  return is_wide;
}

std::vector<std::vector<NodeId>> dense_readers_beside_others(const Graph& graph,
                                                             const std::vector<Observer>& observers) {
  IdMap<NodeId, bool> is_observer;
  IdMap<NodeId, std::optional<std::size_t>> group_written;
  for (const Observer& observer : observers) {
    is_observer[observer.node] = true;
    group_written[graph.producer(graph.operands(observer.node).front())] = observer.group;
  }
  std::vector<std::vector<NodeId>> dense(observers.size());
  std::vector<bool> has_others(observers.size());
  for (const auto& [i, observer] : ranges::views::enumerate(observers)) {
    const ValueId value = graph.result(observer.node);
    for (const NodeId reader : graph.users(value)) {
      if (is_dense_layer(graph, reader) && graph.operands(reader).front() == value) {
        dense[i].push_back(reader);
      } else if (!is_observer.get(reader) && group_written.get(reader) != observer.group) {
        has_others[observer.group] = true;
      }
    }
  }
  for (const auto& [i, observer] : ranges::views::enumerate(observers)) {
    if (!has_others[observer.group]) dense[i].clear();
  }
  return dense;
}

}  // namespace rewrite
