#include "driver/work.hpp"

#include "ir/order.hpp"

namespace rewrite {

double macs_of(const Graph& graph, NodeId node) {
  const OpDef& op = graph.op(node);
  if (!op.has(Trait::Multiplies)) return 0;
  if (op.count_macs != nullptr)
    return op.count_macs({op, graph.stored_arguments(node), graph.operand_types(node)}, graph.type(graph.result(node)));
  if (!op.expand) return 0;

  Graph definition;
  std::vector<Attr> arguments = graph.arguments(node);
  for (Attr& argument : arguments) {
    argument = argument.map_values([&](ValueId value) {
      const Tensor* constant = graph.constant(value);
      return constant != nullptr ? definition.add_constant(*constant) : definition.add_input({}, graph.type(value));
    });
  }
  double macs = 0;
  for (const NodeId part : cone_since(definition, op.expand(definition, arguments, false), NodeId{0}))
    macs += macs_of(definition, part);
  return macs;
}

std::optional<double> scale_of(const Graph& graph, NodeId node) {
  const OpDef& op = graph.op(node);
  if ((!op.has(Trait::Quantizes) && !op.has(Trait::Dequantizes)) || !op.find_param("scale")) return std::nullopt;
  const Attr scale = graph.argument(node, "scale");
  return scale.is_number() ? std::optional(scale.real()) : std::nullopt;
}

}  // namespace rewrite
