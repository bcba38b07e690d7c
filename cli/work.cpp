#include "cli/work.hpp"

#include <algorithm>

#include "ir/support/words.hpp"

namespace rewrite {

bool is_op(const OpDef& op) { return !op.has(Trait::Pinned) && !is_among(op.name, {"const", "view", "delegate"}); }

double macs_of(const Graph& graph, NodeId node) {
  const std::string& op = graph.op(node).name;
  const auto is = [&](std::initializer_list<std::string_view> names) { return is_among(op, names); };
  const auto operand = [&](std::size_t position) { return graph.type(graph.operands(node)[position]); };
  // Each element of `cells` meets the part of the weight that belongs to one of `channels`.
  const auto filtered = [&](Type cells, std::int64_t channels) {
    return static_cast<double>(cells.size()) * static_cast<double>(operand(1).size()) /
           static_cast<double>(std::max<std::int64_t>(channels, 1));
  };
  if (graph.result_count(node) == 0 || graph.operands(node).size() < 2) return 0;
  const Type result = graph.type(graph.result(node));
  if (is({"tosa.conv2d", "tosa.conv3d", "tosa.depthwise_conv2d"})) return filtered(result, result.shape().back());
  if (is({"tosa.transpose_conv2d"})) return filtered(operand(0), operand(0).shape().back());
  if (is({"conv", "conv_transpose", "aten.convolution"})) {
    const bool transposed = is({"aten.convolution"}) ? graph.argument(node, "transposed").boolean() : op != "conv";
    const Type cells = transposed ? operand(0) : result;
    return filtered(cells, cells.dim(1));
  }
  if (!is({"tosa.matmul", "matmul", "linear", "aten.mm", "aten.bmm", "aten.addmm"})) return 0;
  return static_cast<double>(result.size()) * static_cast<double>(operand(is({"aten.addmm"}) ? 1 : 0).shape().back());
}

}  // namespace rewrite
