#include "serialize/tflite/shared_grids.hpp"

#include <algorithm>

#include "ir/eval/fold.hpp"

namespace rewrite::micro {
namespace {

/// A bias counts the products of the input's scale and the weight's.
Attr bias_grid(const Attr& input, const Attr& weight) {
  if (input.is_none() || weight.is_none()) return {};
  const Attr& given = weight.list()[0];
  std::vector<double> scales = given.is_list() ? given.reals() : std::vector{given.real()};
  for (double& scale : scales) scale *= input.list()[0].real();
  return std::vector<Attr>{scales, Shape(scales.size(), 0), 0};
}

bool may_hold_codes(Type type) { return is_integer(type.dtype()) && bit_width(type.dtype()) <= 16; }

}  // namespace

Attr grid_argument(const Graph& graph, NodeId node, const std::string& tensor) {
  const std::optional<std::size_t> param = graph.op(node).find_param(tensor + "_grid");
  return param ? graph.argument(node, *param) : Attr();
}

SharedGrids::SharedGrids(const Graph& graph, std::span<const NodeId> order) : graph_(graph), order_(order) {
  for (const NodeId node : order) {
    for (const ValueId operand : graph.operands(node)) {
      if (keeps_grid(node, operand) && !is_static(graph, operand))
        parents_[leader_of(graph.result(node))] = leader_of(operand);
    }
  }
}

void SharedGrids::propose(ValueId value, const Attr& grid) {
  if (Attr& chosen = grids_[leader_of(value)]; chosen.is_none()) chosen = grid;
}

void SharedGrids::settle() {
  const auto is_builtin = [&](NodeId node) { return graph_.op(node).name.starts_with(kBuiltinPrefix); };
  for (const NodeId node : order_) {
    if (!is_builtin(node)) continue;
    propose(graph_.result(node), grid_argument(graph_, node, "result"));
    for (const Param& param : graph_.op(node).params) {
      const Attr argument = graph_.argument(node, param.name);
      if (argument.is_value()) propose(argument.value(), grid_argument(graph_, node, param.name));
    }
  }
  // Some kernels divide by a scale that they have no other use for.
  for (const NodeId node : order_) {
    if (is_builtin(node) && keeps_grid(node, graph_.result(node)))
      propose(graph_.result(node), std::vector<Attr>{1.0, 0});
  }
}

Attr SharedGrids::of(ValueId value) { return grids_.get(leader_of(value)); }

Attr SharedGrids::wanted(NodeId node, const std::string& param, ValueId operand) {
  if (param == "bias") return bias_grid(grid_argument(graph_, node, "x"), grid_argument(graph_, node, "weight"));
  return keeps_grid(node, operand) ? of(graph_.result(node)) : grid_argument(graph_, node, param);
}

bool SharedGrids::keeps_grid(NodeId node, ValueId operand) const {
  const std::string& op = graph_.op(node).name;
  return (op == "view" || (op.starts_with(kBuiltinPrefix) && grid_argument(graph_, node, "result").is_none())) &&
         may_hold_codes(graph_.type(operand)) &&
         graph_.type(operand).dtype() == graph_.type(graph_.result(node)).dtype();
}

ValueId SharedGrids::leader_of(ValueId value) {
  ValueId leader = value;
  while (parents_.get(leader) && parents_.get(leader) != leader) leader = parents_.get(leader);
  while (value != leader) value = std::exchange(parents_[value], leader);
  return leader;
}

}  // namespace rewrite::micro
