// Core ops that combine elements along axes. A reduced axis stays, with size 1.
#include <algorithm>

#include "ir/ops/builtin.hpp"

namespace rewrite {
namespace {

Type reduced_type(const Call& call) {
  const Type x = call.type("x");
  const Shape axes = call["axes"].integers();
  Shape shape = x.shape();
  std::int64_t last = -1;
  for (const std::int64_t axis : axes) {
    if (axis <= last || axis >= x.rank())
      throw error("{} are not axes of {} in rising order", to_string(axes), to_string(x));
    shape[last = axis] = 1;
  }
  return x.with_shape(shape);
}

Types infer_arithmetic(const Call& call) {
  require_numbers(call.type("x"));
  return {reduced_type(call)};
}

Types infer_mean(const Call& call) {
  require_float(call.type("x"));
  return {reduced_type(call)};
}

Types infer_extreme(const Call& call) { return {reduced_type(call)}; }

Types infer_argmax(const Call& call) {
  Shape shape = call.type("x").shape();
  std::int64_t& size = shape[axis_argument(call, "axis", call.type("x"))];
  if (size == 0) throw error("the axis is empty");
  size = 1;
  const DType dtype = call["dtype"].dtype();
  if (dtype != DType::I32 && dtype != DType::I64) throw error("indices must be i32 or i64");
  return {Type(dtype, shape)};
}

Types infer_cumsum(const Call& call) {
  require_numbers(call.type("x"));
  return infer_reverse(call);
}

Types infer_topk(const Call& call) {
  const Type x = call.type("x");
  const std::int64_t count = call["count"].integer();
  Shape shape = x.shape();
  std::int64_t& size = shape[axis_argument(call, "axis", x)];
  if (count < 0 || count > size) throw error("there are no {} among {} elements", count, size);
  size = count;
  return {x.with_shape(shape), Type(DType::I64, shape)};
}

Types infer_matmul(const Call& call) {
  require_numbers(call.type("a"));
  const Shape shape = matmul_shape(call);
  return {Type(common_dtype(call), shape)};
}

Types infer_linear(const Call& call) {
  const Type x = call.type("x");
  const Type weight = call.type("weight");
  require_numbers(x);
  require_rank(weight, 2, "weight");
  if (x.rank() == 0 || x.shape().back() != weight.dim(1)) {
    throw error("{} doesn't fit the weight {}", to_string(x), to_string(weight));
  }
  if (!call["bias"].is_none() && call.type("bias").shape() != Shape{weight.dim(0)}) {
    throw error("the bias {} doesn't fit the weight {}", to_string(call.type("bias")), to_string(weight));
  }
  Shape shape = x.shape();
  shape.back() = weight.dim(0);
  return {Type(common_dtype(call), shape)};
}

}  // namespace

std::vector<BuiltinOp> reduction_ops() {
  return {
      {"sum(x: tensor, axes: axes)", Trait::AnyLayout | Trait::Sums, infer_arithmetic},
      {"prod(x: tensor, axes: axes)", Trait::AnyLayout | kAddsOrMultiplies, infer_arithmetic},
      {"mean(x: tensor, axes: axes)", Trait::AnyLayout, infer_mean},
      // On bool, these are "any" and "all".
      {"amax(x: tensor, axes: axes)", Trait::AnyLayout | Trait::Exact | Trait::FindsExtreme, infer_extreme},
      {"amin(x: tensor, axes: axes)", Trait::AnyLayout | Trait::Exact | Trait::FindsExtreme, infer_extreme},
      // The first of equal maxima; NaN is the greatest.
      {"argmax(x: tensor, axis: axis, dtype: dtype = i64)", Trait::AnyLayout | Trait::Exact, infer_argmax},
      {"cumsum(x: tensor, axis: axis)", Trait::AnyLayout | Trait::Sums, infer_cumsum},
      // The values, sorted, and their indices. Equal values keep their order.
      {"topk(x: tensor, count: int, axis: int, largest: bool = true) -> tensor[]", Trait::Exact, infer_topk},
      // [batch, m, k] times [batch, k, n].
      {"matmul(a: tensor, b: tensor)", kProduct, infer_matmul, matrix_macs},
      // [..., in] with a weight [out, in].
      {"linear(x: tensor, weight: tensor, bias: tensor? = none)", kProduct, infer_linear, matrix_macs},
  };
}

}  // namespace rewrite
