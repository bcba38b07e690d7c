// Kernels for TOSA's products, pools and resize. The core kernels do the work, with the channels moved to the front.
#include <bit>
#include <cmath>

#include "ir/eval/tosa_kernels.hpp"

namespace rewrite {
namespace {

using Int = std::int64_t;

Shape channels_first_order(int rank) {
  Shape order = counting(rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Tensor channels_first(const Tensor& x) { return permute(x, channels_first_order(x.type().rank())); }
Tensor channels_last(const Tensor& x) { return permute(x, inverse_permutation(channels_first_order(x.type().rank()))); }

/// The dtype in which to sum `count` products. For integers, f64 is much faster than i64, and is exact as long as every
/// sum stays below 2^53: a product has at most 2^30, and a bias 2^47.
DType summing_dtype(DType input, Int count) {
  if (is_float(input)) return DType::F32;
  return count <= Int{1} << 22 ? DType::F64 : DType::I64;
}

Tensor centered(const Tensor& x, const Attr& zero, DType dtype) {
  const Tensor wide = cast(x, dtype);
  return zero.integer() == 0 ? wide : run_op("sub", {wide, Tensor::filled(Type(dtype, {}), zero)});
}

/// `weight` is laid out for the core op.
Tensors convolve(const KernelCall& call, std::string_view core_op, const Tensor& weight,
                 const std::vector<Attr>& attributes) {
  const Int channels = weight.type().dim(0);
  const DType dtype = summing_dtype(call.type("x").dtype(), weight.size() / channels);
  const Tensors operands{centered(channels_first(call.tensor("x")), call["input_zero"], dtype),
                         centered(weight, call["weight_zero"], dtype),
                         cast(broadcast_to(call.tensor("bias"), {channels}), dtype)};
  return {channels_last(narrowed(run_op(core_op, operands, attributes), call.result_type().dtype()))};
}

Tensors run_tosa_conv(const KernelCall& call) {
  return convolve(call, "conv", channels_first(call.tensor("weight")),
                  {call["stride"], call["before"], call["after"], call["dilation"]});
}

Tensors run_depthwise(const KernelCall& call) {
  const Type type = call.type("weight");
  const Tensor weight =
      permute(call.tensor("weight"), {2, 3, 0, 1}).reshaped({type.dim(2) * type.dim(3), 1, type.dim(0), type.dim(1)});
  return convolve(call, "conv", weight, {call["stride"], call["before"], call["after"], call["dilation"], type.dim(2)});
}

Tensors run_transpose_conv(const KernelCall& call) {
  const auto crop = [&](std::string_view name) {
    const Shape extension = call[name].integers();
    return Shape{-extension[0], -extension[1]};
  };
  return convolve(call, "conv_transpose", channels_first(call.tensor("weight")),
                  {call["stride"], crop("out_before"), crop("out_after"), Shape{1, 1}});
}

Tensors run_tosa_matmul(const KernelCall& call) {
  const DType dtype = summing_dtype(call.type("a").dtype(), call.type("a").dim(2));
  const Tensors operands{centered(call.tensor("a"), call["a_zero"], dtype),
                         centered(call.tensor("b"), call["b_zero"], dtype)};
  return {narrowed(run_op("matmul", operands), call.result_type().dtype())};
}

Tensors run_tosa_max_pool(const KernelCall& call) {
  return {channels_last(run_op("max_pool", {channels_first(call.tensor("x"))},
                               {call["kernel"], call["stride"], call["before"], call["after"], Shape{1, 1}}))};
}

/// How many cells of the input each window covers along a spatial axis, shaped to broadcast over the result.
Tensor window_lengths(const KernelCall& call, int spatial_axis) {
  const auto entry = [&](std::string_view name) { return call[name].list()[spatial_axis].integer(); };
  const int axis = spatial_axis + 1;
  Shape lengths;
  for (Int i = 0; i < call.result_type().dim(axis); ++i) {
    const Int start = (i * entry("stride")) - entry("before");
    lengths.push_back(std::min(start + entry("kernel"), call.type("x").dim(axis)) - std::max<Int>(start, 0));
  }
  return along_axis(tensor_from(lengths), call.result_type(), axis);
}

Tensors run_tosa_avg_pool(const KernelCall& call) {
  const Type result = call.result_type();
  const bool integers = !is_float(result.dtype());
  const Tensor x = centered(channels_first(call.tensor("x")), call["input_zero"], integers ? DType::F64 : DType::F32);
  const Tensor means =
      channels_last(run_op("avg_pool", {x}, {call["kernel"], call["stride"], call["before"], call["after"]}));
  if (!integers) return {cast(means, result.dtype())};

  // TOSA divides by way of a rounded reciprocal, so go back to the sums; an f64 mean is precise enough to give them.
  const Tensor counts = run_op("mul", {window_lengths(call, 0), window_lengths(call, 1)});
  const Int zero = call["output_zero"].integer();
  const IntegerRange sum_range(DType::I32);
  const IntegerRange result_range(result.dtype());
  return {map_elements<double, 2>(result, Tensors{means, counts}, [=](double mean, double cells) {
    const Int count = sum_range.checked(std::llround(cells));
    const Int sum = sum_range.checked(std::llround(mean * cells));
    const auto bits = static_cast<Int>(std::bit_width(static_cast<std::uint64_t>(count - 1)));
    const Int reciprocal = (((Int{1} << 30) + 1) << bits) / count;
    return result_range.saturated(apply_scale(sum, reciprocal, 30 + bits) + zero);
  })};
}

/// A bilinear result is f32, or else i64 that is multiplied by the scale's numerator.
Tensor resize_spatial_axis(const KernelCall& call, const Tensor& x, int spatial_axis) {
  const int axis = spatial_axis + 1;
  const Int numerator = call["scale"].list()[2 * spatial_axis].integer();
  const Int denominator = call["scale"].list()[(2 * spatial_axis) + 1].integer();
  const Int offset = call["offset"].list()[spatial_axis].integer();
  Shape below;
  Shape above;
  Shape nearest;
  Shape shares;
  for (Int i = 0; i < call.result_type().dim(axis); ++i) {
    // One cell further on, so that it is never negative.
    const Int position = (i * denominator) + offset + numerator;
    below.push_back(std::max<Int>((position / numerator) - 1, 0));
    above.push_back(std::min(position / numerator, x.type().dim(axis) - 1));
    shares.push_back(position % numerator);
    nearest.push_back(2 * shares.back() >= numerator ? above.back() : below.back());
  }
  if (call["mode"].string() == "nearest") return take(x, tensor_from(nearest), axis);

  const Tensors operands{take(x, tensor_from(below), axis), take(x, tensor_from(above), axis),
                         along_axis(tensor_from(shares), x.type(), axis)};
  const Type result = operands.front().type().with_dtype(compute_dtype(x.dtype()));
  if (!is_float(x.dtype())) {
    return map_elements<Int, 3>(result, operands,
                                [=](Int a, Int b, Int share) { return (a * (numerator - share)) + (b * share); });
  }
  return map_elements<float, 3>(result, operands,
                                [whole = static_cast<float>(numerator)](float a, float b, float share) {
                                  return (a * (1 - (share / whole))) + (b * (share / whole));
                                });
}

Tensors run_tosa_resize(const KernelCall& call) {
  return {
      cast(resize_spatial_axis(call, resize_spatial_axis(call, call.tensor("x"), 0), 1), call.result_type().dtype())};
}

}  // namespace

std::vector<NamedKernel> tosa_window_kernels() {
  return {
      {"tosa.conv2d", run_tosa_conv},           {"tosa.conv3d", run_tosa_conv},
      {"tosa.depthwise_conv2d", run_depthwise}, {"tosa.transpose_conv2d", run_transpose_conv},
      {"tosa.matmul", run_tosa_matmul},         {"tosa.max_pool2d", run_tosa_max_pool},
      {"tosa.avg_pool2d", run_tosa_avg_pool},   {"tosa.resize", run_tosa_resize},
  };
}

}  // namespace rewrite
