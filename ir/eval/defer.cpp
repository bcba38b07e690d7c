#include "ir/eval/defer.hpp"

#include "ir/eval/compute.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kLeastDeferredBytes = std::int64_t{1} << 17;
/// A piece and what it is made from stay in the second-level cache.
constexpr std::int64_t kPieceBytes = std::int64_t{1} << 18;
/// Rows that were columns of the operand share its cache lines and pages with their neighbours.
constexpr std::int64_t kLeastColumns = 128;
/// Recipes call each other, so chains of them are cut here.
constexpr int kMostDepth = 4;

/// The outermost axis that is longer than 1. Positions along it are a tensor's rows.
int row_axis(Type type) {
  int axis = 0;
  while (type.dim(axis) == 1) ++axis;
  return axis;
}

Tensor rows_of(const Tensor& x, std::int64_t first, std::int64_t last) {
  const int axis = row_axis(x.type());
  const std::int64_t row_bytes = x.type().bytes() / x.type().dim(axis);
  return {with_dim(x.type(), axis, last - first), x.bytes().peek(first * row_bytes, (last - first) * row_bytes)};
}

Tensor deferred(Type type, std::span<const Tensor> operands, std::int64_t least_rows,
                std::function<Bytes(std::size_t, std::size_t)> make) {
  int depth = 0;
  for (const Tensor& operand : operands) depth = std::max(depth, operand.bytes().depth());
  if (depth >= kMostDepth) return {};
  const std::int64_t rows = type.dim(row_axis(type));
  const std::int64_t row_bytes = type.bytes() / rows;
  return {type, Bytes::computed({static_cast<std::size_t>(rows), static_cast<std::size_t>(row_bytes),
                                 static_cast<std::size_t>(std::max(least_rows, kPieceBytes / row_bytes)), depth + 1,
                                 std::move(make)})};
}

Tensor defer_permute(const Tensor& x, const Shape& order, Type result) {
  if (keeps_element_order(x.shape(), order)) return {result, x.bytes()};
  const std::int64_t axis = order[row_axis(result)];
  if (axis == row_axis(x.type())) {
    return deferred(result, {&x, 1}, 1, [=](std::int64_t first, std::int64_t last) {
      return permute(rows_of(x, first, last), order).bytes();
    });
  }
  // Each piece reads from all over the operand, so that has to be held.
  const Shape strides = row_major_strides(x.shape());
  return deferred(result, {&x, 1}, kLeastColumns, [=](std::int64_t first, std::int64_t last) {
    const Type piece = with_dim(result, row_axis(result), last - first);
    return strided_tensor(piece, x.bytes(), permuted(strides, order), first * strides[axis]).bytes();
  });
}

Tensor defer_pointwise(const Graph& graph, NodeId node, std::span<const Tensor> operands, Type result) {
  const auto make = [result, &op = graph.op(node), arguments = graph.stored_arguments(node),
                     whole = Tensors(operands.begin(), operands.end())](std::int64_t first, std::int64_t last) {
    const int axis = row_axis(result);
    Tensors parts;
    std::vector<Type> types;
    for (const Tensor& operand : whole) {
      const int own_axis = axis - (result.rank() - operand.type().rank());
      parts.push_back(own_axis < 0 || operand.type().dim(own_axis) == 1 ? operand : rows_of(operand, first, last));
      types.push_back(parts.back().type());
    }
    const Type piece = with_dim(result, axis, last - first);
    return kernel_of(op)({{op, arguments, types}, parts, {&piece, 1}}).front().bytes();
  };
  return deferred(result, operands, 1, make);
}

}  // namespace

Tensor defer_node(const Graph& graph, NodeId node, std::span<const Tensor> operands) {
  const Type result = graph.type(graph.result(node));
  if (result.bytes() < kLeastDeferredBytes || result.bytes() > kMaxAllocatedBytes) return {};
  const std::string_view op = graph.op(node).name;
  if (op == "permute" || op == "tosa.transpose")
    return defer_permute(operands.front(), graph.argument(node, "order").integers(), result);
  // These are cheap enough to do twice, and can't fail.
  const bool is_scaling = op == "mul" && std::min(operands[0].size(), operands[1].size()) < result.size();
  const bool is_conversion = op == "cast" && operands[0].dtype() != result.dtype();
  return is_scaling || is_conversion ? defer_pointwise(graph, node, operands, result) : Tensor();
}

}  // namespace rewrite
