#include "driver/work.hpp"

namespace rewrite {

std::optional<double> scale_of(const Graph& graph, NodeId node) {
  const OpDef& op = graph.op(node);
  if ((!op.has(Trait::Quantizes) && !op.has(Trait::Dequantizes)) || !op.find_param("scale")) return std::nullopt;
  const Attr scale = graph.argument(node, "scale");
  return scale.is_number() ? std::optional(scale.real()) : std::nullopt;
}

}  // namespace rewrite
