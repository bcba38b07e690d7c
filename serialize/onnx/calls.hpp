// One node of an ONNX model as a call of the op that a pattern file defines for it.
#pragma once

#include "serialize/onnx/reader.hpp"

namespace rewrite::onnx {

/// Inputs go to the parameters in order, and attributes by name. A parameter that takes numbers takes a constant input
/// as well. Those named `opset` and `outputs` get the version of the node's domain and the number of its outputs.
[[nodiscard]] std::vector<Attr> arguments_for(const OpDef& op, const Node& node, Graph& graph, TensorStore& tensors);

/// A small result that depends on no input comes back as a constant, since later ops may need it for their shapes.
[[nodiscard]] Values add_call(Graph& graph, const OpDef& op, std::vector<Attr> arguments);

}  // namespace rewrite::onnx
