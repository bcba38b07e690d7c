// Core ops over [batch, channels, spatial axes...], with one to three spatial axes. `stride`, `dilation`, `kernel`, and
// the padding `before` and `after` have an entry for each. Cells past the last whole window are ignored.
#include "ir/ops/builtin.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

int spatial_rank(Type x) {
  if (x.rank() < 3 || x.rank() > 5) throw error("{} is not [batch, channels] and one to three more axes", to_string(x));
  return x.rank() - 2;
}

Type windowed_type(const Call& call, std::int64_t channels, const Shape& kernel) {
  const Type x = call.type("x");
  const int rank = spatial_rank(x);
  const Shape stride = list_argument(call, "stride", rank, 1);
  const Shape before = list_argument(call, "before", rank, 0);
  const Shape after = list_argument(call, "after", rank, 0);
  const Shape dilation = call.op.find_param("dilation") ? list_argument(call, "dilation", rank, 1) : Shape(rank, 1);
  Shape shape{x.dim(0), channels};
  for (int i = 0; i < rank; ++i) {
    const std::int64_t room = x.dim(i + 2) + before[i] + after[i] - checked_mul(dilation[i], kernel[i] - 1) - 1;
    if (room < 0 || kernel[i] < 1) throw error("the kernel {} doesn't fit in {}", to_string(kernel), to_string(x));
    shape.push_back((room / stride[i]) + 1);
  }
  return Type(common_dtype(call), shape);
}

/// Checks the weight, [out, in / groups, kernel...], and the bias against the input, and returns the kernel.
Shape kernel_of(const Call& call) {
  const Type x = call.type("x");
  const Type weight = call.type("weight");
  const std::int64_t groups = call["groups"].integer();
  require_rank(weight, spatial_rank(x) + 2, "weight");
  require_numbers(x);
  if (groups < 1 || weight.dim(0) % groups != 0 || checked_mul(weight.dim(1), groups) != x.dim(1)) {
    throw error("the weight {} in {} groups doesn't fit {}", to_string(weight), groups, to_string(x));
  }
  if (!call["bias"].is_none() && call.type("bias").shape() != Shape{weight.dim(0)}) {
    throw error("the bias {} doesn't fit the weight {}", to_string(call.type("bias")), to_string(weight));
  }
  return {weight.shape().begin() + 2, weight.shape().end()};
}

Types infer_conv(const Call& call) {
  const Shape kernel = kernel_of(call);
  return {windowed_type(call, call.type("weight").dim(0), kernel)};
}

Types infer_conv_transpose(const Call& call) {
  const Shape kernel = kernel_of(call);
  const Type x = call.type("x");
  const int rank = spatial_rank(x);
  const Shape stride = list_argument(call, "stride", rank, 1);
  const Shape dilation = list_argument(call, "dilation", rank, 1);
  const Shape before = list_argument(call, "before", rank, -kMaxElements);
  const Shape after = list_argument(call, "after", rank, -kMaxElements);
  Shape shape{x.dim(0), call.type("weight").dim(0)};
  for (int i = 0; i < rank; ++i) {
    const std::int64_t reach =
        checked_add(checked_mul(x.dim(i + 2) - 1, stride[i]), checked_mul(dilation[i], kernel[i] - 1));
    shape.push_back(checked_sub(reach, before[i] + after[i] - 1));
  }
  return {Type(common_dtype(call), shape)};
}

Types infer_pool(const Call& call) {
  const Type x = call.type("x");
  const Shape kernel = list_argument(call, "kernel", spatial_rank(x), 1);
  return {windowed_type(call, x.dim(1), kernel)};
}

Types infer_avg_pool(const Call& call) {
  require_float(call.type("x"));
  return infer_pool(call);
}

Types infer_resize(const Call& call) {
  const Type x = call.type("x");
  const int rank = spatial_rank(x);
  const std::string_view mode = call["mode"].string();
  if (mode != "nearest" && mode != "linear") throw error(R"(the mode is "nearest" or "linear", not "{}")", mode);
  if (mode == "linear") require_float(x);
  if (product(std::span(x.shape()).subspan(2)) == 0) throw error("{} has nothing to sample", to_string(x));
  list_argument(call, "step", rank, 0);
  list_argument(call, "offset", rank, -kMaxElements);
  list_argument(call, "unit", rank, 1);
  Shape shape = list_argument(call, "size", rank, 1);
  for (int i = 0; i < rank; ++i) {
    (void)checked_add(checked_mul(shape[i], call["step"].list()[i].integer()), kMaxElements);
  }
  shape.insert(shape.begin(), {x.dim(0), x.dim(1)});
  return {x.with_shape(shape)};
}

}  // namespace

std::vector<BuiltinOp> window_ops() {
  return {
      // The weight is [out, in / groups, kernel...]. Padding is zero.
      {"conv(x: tensor, weight: tensor, bias: tensor?, stride: int[], before: int[], after: int[], dilation: int[], "
       "groups: int = 1)",
       kProduct, infer_conv, [](const Call& call, Type result) { return filter_macs(call, result, 1); }},
      // Input cell i adds tap k to output cell i * stride + k * dilation - before. The weight is laid out as for
      // `conv`, unlike PyTorch's. `before` and `after` crop the result, or extend it when negative.
      {"conv_transpose(x: tensor, weight: tensor, bias: tensor?, stride: int[], before: int[], after: int[], "
       "dilation: int[], groups: int = 1)",
       kProduct, infer_conv_transpose, [](const Call& call, Type) { return filter_macs(call, call.type("x"), 1); }},
      // Padding takes no part in either pool, nor in the count that the average divides by.
      {"max_pool(x: tensor, kernel: int[], stride: int[], before: int[], after: int[], dilation: int[])",
       Trait::Exact | Trait::FindsExtreme, infer_pool},
      {"avg_pool(x: tensor, kernel: int[], stride: int[], before: int[], after: int[])", {}, infer_avg_pool},
      // Output cell i samples the input at (i * step + offset) / unit, kept inside it. "nearest" rounds that down, and
      // "linear" mixes the cells on either side.
      {"resize(x: tensor, size: int[], mode: string, step: int[], offset: int[], unit: int[])", {}, infer_resize},
  };
}

}  // namespace rewrite
