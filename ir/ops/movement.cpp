// Core ops that move elements without computing on them. Axes are never negative here.
#include "ir/ops/builtin.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

Types infer_slice(const Call& call) {
  const Type x = call.type("x");
  const int axis = axis_argument(call, "axis", x);
  const std::int64_t start = call["start"].integer();
  const std::int64_t stop = call["stop"].integer();
  const std::int64_t step = call["step"].integer();
  if (start < 0 || stop < start || stop > x.dim(axis) || step < 1 || step > kMaxElements) {
    throw error("{}..{} by {} is no range along axis {} of {}", start, stop, step, axis, to_string(x));
  }
  Shape shape = x.shape();
  shape[axis] = ceil_div(stop - start, step);
  return {x.with_shape(shape)};
}

void require_indices(Type indices) {
  if (indices.dtype() != DType::I32 && indices.dtype() != DType::I64) {
    throw error("indices must be i32 or i64, not {}", to_string(indices));
  }
}

Types infer_take(const Call& call) {
  const Type x = call.type("x");
  const Type indices = call.type("indices");
  const int axis = axis_argument(call, "axis", x);
  require_indices(indices);
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return {x.with_shape(shape)};
}

Types infer_put(const Call& call) {
  const Type x = call.type("x");
  const Type indices = call.type("indices");
  require_indices(indices);
  require_rank(indices, 1, "indices");
  Shape rows = x.shape();
  rows[axis_argument(call, "axis", x)] = indices.size();
  if (call.type("values") != x.with_shape(rows)) {
    throw error("`values` must be {}, but is {}", to_string(x.with_shape(rows)), to_string(call.type("values")));
  }
  return {x};
}

}  // namespace

Types infer_view(const Call& call) {
  const Type x = call.type("x");
  const Type viewed = x.with_shape(call["shape"].integers());
  if (viewed.size() != x.size()) throw error("{} can't be viewed as {}", to_string(x), to_string(viewed.shape()));
  return {viewed};
}

Types infer_permute(const Call& call) {
  const Type x = call.type("x");
  const Shape order = call["order"].integers();
  if (std::ssize(order) != x.rank() || !is_permutation(order)) {
    throw error("{} is no order of the axes of {}", to_string(order), to_string(x));
  }
  return {x.with_shape(permuted(x.shape(), order))};
}

Types infer_concat(const Call& call) {
  if (call.operand_types.empty()) throw error("it needs at least one operand");
  const Type first = call.operand_types.front();
  const DType dtype = common_dtype(call);
  const int axis = axis_argument(call, "axis", first);
  Shape shape = first.shape();
  std::int64_t total = 0;
  for (const Type part : call.operand_types) {
    if (part.rank() == first.rank()) shape[axis] = part.dim(axis);
    if (part.shape() != shape)
      throw error("{} and {} don't join along axis {}", to_string(first), to_string(part), axis);
    total = checked_add(total, shape[axis]);
  }
  shape[axis] = total;
  return {Type(dtype, shape)};
}

Types infer_repeat(const Call& call) {
  const Type x = call.type("x");
  Shape shape = list_argument(call, "times", x.rank(), 0);
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] = checked_mul(shape[axis], x.dim(axis));
  return {x.with_shape(shape)};
}

Types infer_pad(const Call& call) {
  const Type x = call.type("x");
  const Shape after = list_argument(call, "after", x.rank(), 0);
  Shape shape = list_argument(call, "before", x.rank(), 0);
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] += x.dim(axis) + after[axis];
  return {x.with_shape(shape)};
}

Types infer_reverse(const Call& call) {
  axis_argument(call, "axis", call.type("x"));
  return {call.type("x")};
}

std::vector<BuiltinOp> movement_ops() {
  return {
      // The same elements in row-major order, with another shape.
      {"view(x: tensor, shape: int[])", Trait::Idle | Trait::Structural | kRearranges, infer_view},
      // Axis i of the result is axis order[i] of x.
      {"permute(x: tensor, order: int[])", kRearranges, infer_permute},
      {"slice(x: tensor, axis: axis, start: int, stop: int, step: int = 1)", Trait::AnyLayout | kRearranges,
       infer_slice},
      {"concat(xs: tensor[], axis: axis)", Trait::AnyLayout | Trait::Exact, infer_concat},
      // Tiles the whole tensor along each axis.
      {"repeat(x: tensor, times: per_axis)", Trait::AnyLayout | kRearranges, infer_repeat},
      {"pad(x: tensor, before: per_axis, after: per_axis, value: number = 0)", Trait::AnyLayout | Trait::Exact,
       infer_pad},
      {"reverse(x: tensor, axis: axis)", Trait::AnyLayout | kRearranges, infer_reverse},
      // Picks positions along one axis, which the axes of `indices` replace. Indices are never negative.
      {"take(x: tensor, indices: tensor, axis: int)", kRearranges, infer_take},
      // The reverse, for a list of indices: x with those positions overwritten in order, or added to.
      {"put(x: tensor, indices: tensor, values: tensor, axis: int, accumulate: bool = false)", Trait::Sums, infer_put},
  };
}

}  // namespace rewrite
