#include "passes/axis_order.hpp"

#include <algorithm>

#include <range/v3/view/zip.hpp>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

Attr axes_in_order(const Attr& axes, const Shape& order) {
  const Shape places = inverse_permutation(order);
  if (!axes.is_list()) return places[axes.integer()];
  Shape moved = permuted(places, axes.integers());
  std::ranges::sort(moved);
  return moved;
}

/// A user's op may take anything for an axis, such as -1.
bool names_only_real_axes(const Graph& graph, NodeId node, std::int64_t rank) {
  const auto is_axis = [&](std::int64_t axis) { return axis >= 0 && axis < rank; };
  return std::ranges::all_of(ranges::views::zip(graph.stored_arguments(node), graph.op(node).params), [&](auto pair) {
    const auto& [argument, param] = pair;
    if (param.layout == LayoutRole::PerAxis) return std::ssize(argument.list()) == rank;
    return param.layout != LayoutRole::Axis ||
           std::ranges::all_of(argument.is_list() ? argument.integers() : Shape{argument.integer()}, is_axis);
  });
}

/// The op's definition alone, with an input for each operand. `arguments` hold the operands' positions.
Graph definition_of(const OpDef& op, std::vector<Attr> arguments, const std::vector<Type>& operands) {
  Graph graph;
  for (const Type type : operands) graph.add_input({}, type);
  for (Attr& argument : arguments)
    argument = argument.map_values([&](ValueId position) { return graph.inputs()[position.index].value; });
  graph.add_output(op.expand(graph, arguments, true).front());
  return graph;
}

/// Whether a step of a definition is the same step, in that order, in the definition of the reordered op.
bool is_same_step(const Graph& plain, const Graph& turned, NodeId node, const Shape& order) {
  if (plain.is_live(node) != turned.is_live(node)) return false;
  if (!plain.is_live(node)) return true;
  if (&plain.op(node) != &turned.op(node)) return false;
  if (plain.op(node).has(Trait::Pinned)) return std::ranges::equal(plain.operands(node), turned.operands(node));
  if (plain.result_count(node) != 1) return false;
  if (const Tensor* constant = plain.constant(plain.result(node)))
    return constant->shape().empty() && *constant == *turned.constant(turned.result(node));
  return works_in_order(plain, node, order) &&
         arguments_in_order(plain, node, order, [](ValueId value) { return value; }) == turned.arguments(node);
}

std::vector<Attr> reordered_arguments(const OpDef& op, std::vector<Attr> arguments, const Shape& order,
                                      const std::function<ValueId(ValueId)>& reordered) {
  for (auto&& [argument, param] : ranges::views::zip(arguments, op.params)) {
    switch (param.layout) {
      case LayoutRole::Table: break;
      case LayoutRole::Axis: argument = axes_in_order(argument, order); break;
      case LayoutRole::PerAxis: argument = permuted(argument.integers(), order); break;
      case LayoutRole::None: argument = argument.map_values(reordered);
    }
  }
  return arguments;
}

/// A definition may compute with shapes, so it is expanded in both orders, and the two are compared.
bool definition_works_in_order(const Prototype& use, const Shape& order) {
  const OpDef& op = *use.op;
  if (std::ranges::count(op.params, LayoutRole::Table, &Param::layout) > 0) return false;
  std::vector<Type> operands = use.operand_types;
  for (Type& type : operands) {
    if (type.rank() > std::ssize(order)) return false;
    if (type.rank() > 0)
      type = type.with_shape(permuted(broadcast_to_rank(type, static_cast<int>(order.size())).shape(), order));
  }
  try {
    const Graph plain = definition_of(op, use.arguments, use.operand_types);
    const Graph turned =
        definition_of(op, reordered_arguments(op, use.arguments, order, [](ValueId value) { return value; }), operands);
    if (plain.next_node() != turned.next_node()) return false;
    for (NodeId node{0}; node < plain.next_node(); ++node.index) {
      if (!is_same_step(plain, turned, node, order)) return false;
    }
    return true;
  } catch (const Error&) {
    return false;  // it takes only some shapes, or reads the elements of a constant
  }
}

}  // namespace

std::vector<Attr> arguments_in_order(const Graph& graph, NodeId node, const Shape& order,
                                     const std::function<ValueId(ValueId)>& reordered) {
  return reordered_arguments(graph.op(node), graph.arguments(node), order, reordered);
}

Type broadcast_to_rank(Type type, int rank) {
  Shape shape = type.shape();
  shape.insert(shape.begin(), rank - type.rank(), 1);
  return type.with_shape(shape);
}

bool works_in_order(const Graph& graph, NodeId node, const Shape& order) {
  const OpDef& op = graph.op(node);
  if (graph.result_count(node) != 1 || !names_only_real_axes(graph, node, std::ssize(order))) return false;
  const int rank = graph.type(graph.result(node)).rank();
  if (rank != std::ssize(order) && (rank > std::ssize(order) || !op.has(Trait::Pointwise))) return false;
  if (!op.has(Trait::AnyLayout)) return op.expand && definition_works_in_order(graph.prototype(node), order);
  // Per-channel multipliers go with the last axis.
  return !op.find_param("multipliers") || graph.argument(node, "multipliers").nested_items() <= 1;
}

}  // namespace rewrite
