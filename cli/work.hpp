// How much work a node is, as the report counts it.
#pragma once

#include "ir/graph.hpp"

namespace rewrite {

/// Whether it takes an instruction or a command.
[[nodiscard]] bool is_op(const OpDef& op);

/// The multiply-accumulates of a convolution or a matrix product, in any vocabulary.
[[nodiscard]] double macs_of(const Graph& graph, NodeId node);

}  // namespace rewrite
