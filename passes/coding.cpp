#include "passes/coding.hpp"

namespace rewrite {

Coding coding_of(const Graph& graph, NodeId conversion) {
  const ValueId codes =
      graph.op(conversion).has(Trait::Quantizes) ? graph.result(conversion) : graph.operands(conversion).front();
  return {graph.argument(conversion, "scale").real(), graph.argument(conversion, "zero").integer(),
          graph.type(codes).dtype()};
}

}  // namespace rewrite
