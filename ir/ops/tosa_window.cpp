// TOSA's convolutions, pools, resize and matmul.
#include <algorithm>

#include <range/v3/view/zip.hpp>

#include "ir/ops/tosa.hpp"
#include "ir/ops/tosa_checks.hpp"

namespace rewrite {
namespace {

using namespace tosa_checks;

/// How many windows that span `extent` cells fit along each spatial axis, between the batch and `channels`.
Shape windowed_shape(const Call& call, const Shape& extent, std::int64_t channels) {
  const Type x = call.type("x");
  const std::int64_t rank = std::ssize(extent);
  const Shape stride = bounded_list(call, "stride", rank, 1);
  const Shape before = bounded_list(call, "before", rank, 0);
  const Shape after = bounded_list(call, "after", rank, 0);
  Shape shape{x.dim(0)};
  for (int i = 0; i < rank; ++i) {
    const std::int64_t room = x.dim(i + 1) + before[i] + after[i] - extent[i];
    if (room < 0) throw error("a window of {} doesn't fit in {}", to_string(extent), to_string(x));
    if (room % stride[i] != 0) {
      throw error("the stride {} leaves {} cells over along axis {} of {}, and TOSA needs it to divide exactly",
                  stride[i], room % stride[i], i + 1, to_string(x));
    }
    shape.push_back((room / stride[i]) + 1);
  }
  shape.push_back(channels);
  return shape;
}

struct Filter {
  Shape kernel;
  std::int64_t inputs;
  std::int64_t outputs;
};

/// For a weight [out, kernel..., in].
Filter dense_filter(const Call& call, int rank) {
  require_rank(call.type("x"), rank, "x");
  require_rank(call.type("weight"), rank, "weight");
  const Shape& shape = call.type("weight").shape();
  return {{shape.begin() + 1, shape.end() - 1}, shape.back(), shape.front()};
}

/// Checks the weight, the bias and the zero points, and returns the result's dtype.
DType check_filter(const Call& call, const Filter& filter) {
  const Type x = call.type("x");
  const Type weight = call.type("weight");
  const DType result = is_float(x.dtype()) ? x.dtype() : tosa_accumulator(x.dtype());
  require_operand(call, "weight", weight.with_dtype(is_float(x.dtype()) ? x.dtype() : DType::I8));
  if (filter.inputs != x.shape().back()) throw error("the weight {} doesn't fit {}", to_string(weight), to_string(x));
  if (call.type("bias") != Type(result, {1})) require_operand(call, "bias", Type(result, {filter.outputs}));
  require_zero_point(call, "input_zero", x.dtype());
  require_zero_point(call, "weight_zero", weight.dtype());
  return result;
}

Types convolved(const Call& call, const Filter& filter) {
  const DType dtype = check_filter(call, filter);
  Shape extent = bounded_list(call, "dilation", std::ssize(filter.kernel), 1);
  for (auto&& [length, taps] : ranges::views::zip(extent, filter.kernel)) length = (length * (taps - 1)) + 1;
  return {Type(dtype, windowed_shape(call, extent, filter.outputs))};
}

Types infer_conv2d(const Call& call) { return convolved(call, dense_filter(call, 4)); }
Types infer_conv3d(const Call& call) { return convolved(call, dense_filter(call, 5)); }

Types infer_depthwise(const Call& call) {
  const Type weight = call.type("weight");
  require_rank(call.type("x"), 4, "x");
  require_rank(weight, 4, "weight");
  return convolved(call, {{weight.dim(0), weight.dim(1)}, weight.dim(2), weight.dim(2) * weight.dim(3)});
}

Types infer_transpose_conv(const Call& call) {
  const Filter filter = dense_filter(call, 4);
  const DType dtype = check_filter(call, filter);
  const Type x = call.type("x");
  const Shape stride = bounded_list(call, "stride", 2, 1);
  const Shape before = bounded_list(call, "out_before", 2, -kMaxInt32);
  const Shape after = bounded_list(call, "out_after", 2, -kMaxInt32);
  Shape shape{x.dim(0), 0, 0, filter.outputs};
  for (int i = 0; i < 2; ++i) {
    if (std::min(before[i], after[i]) <= -filter.kernel[i]) {
      throw error("it must crop less than the kernel {}", to_string(filter.kernel));
    }
    shape[i + 1] =
        std::max<std::int64_t>(0, ((x.dim(i + 1) - 1) * stride[i]) + before[i] + after[i] + filter.kernel[i]);
  }
  return {Type(dtype, shape)};
}

Types infer_tosa_pool(const Call& call) {
  const Type x = call.type("x");
  require_rank(x, 4, "x");
  const Shape kernel = bounded_list(call, "kernel", 2, 1);
  const Shape shape = windowed_shape(call, kernel, x.dim(3));
  for (const char* side : {"before", "after"}) {
    const Shape padding = call[side].integers();
    if (padding[0] >= kernel[0] || padding[1] >= kernel[1]) {
      throw error("the padding {} must be less than the kernel {}", to_string(padding), to_string(kernel));
    }
  }
  return {x.with_shape(shape)};
}

std::int64_t resized_length(std::int64_t length, std::int64_t numerator, std::int64_t denominator, std::int64_t offset,
                            std::int64_t border) {
  constexpr std::int64_t kMaxNumerator = 2048;
  constexpr std::int64_t kMaxShrink = 16;
  constexpr std::int64_t kMaxLength = 16383;
  if (numerator > kMaxNumerator) throw error("the numerator {} of a scale is above {}", numerator, kMaxNumerator);
  const std::int64_t reach = kMaxShrink * numerator;
  if (denominator >= reach) throw error("the scale {}/{} must be above 1/{}", numerator, denominator, kMaxShrink);
  if (offset < -numerator || offset >= reach)
    throw error("the offset {} is outside {}..{}", offset, -numerator, reach - 1);
  if (border < -reach || border >= numerator)
    throw error("the border {} is outside {}..{}", border, -reach, numerator - 1);
  const std::int64_t span = ((length - 1) * numerator) - offset + border;
  if (span < 0 || span % denominator != 0) {
    throw error("the scale {}/{} with offset {} and border {} makes no whole number of cells from {}", numerator,
                denominator, offset, border, length);
  }
  const std::int64_t resized = (span / denominator) + 1;
  if (std::max(length, resized) > kMaxLength) throw error("its height and width may be at most {}", kMaxLength);
  return resized;
}

Types infer_tosa_resize(const Call& call) {
  const Type x = call.type("x");
  require_rank(x, 4, "x");
  const std::string_view mode = call["mode"].string();
  if (mode != "nearest" && mode != "bilinear")
    throw error(R"(the mode is "nearest" or "bilinear", not {})", string_literal(mode));
  const Shape scale = bounded_list(call, "scale", 4, 1);
  const Shape offset = bounded_list(call, "offset", 2, -kMaxInt32);
  const Shape border = bounded_list(call, "border", 2, -kMaxInt32);
  Shape shape = x.shape();
  for (int i = 0; i < 2; ++i) {
    shape[i + 1] = resized_length(shape[i + 1], scale[2 * i], scale[(2 * i) + 1], offset[i], border[i]);
  }
  return {Type(mode == "bilinear" && !is_float(x.dtype()) ? tosa_accumulator(x.dtype()) : x.dtype(), shape)};
}

Types infer_tosa_matmul(const Call& call) {
  const DType dtype = common_dtype(call);
  const Shape shape = matmul_shape(call);
  require_zero_point(call, "a_zero", dtype);
  require_zero_point(call, "b_zero", dtype);
  return {Type(tosa_accumulator(dtype), shape)};
}

double macs_by_result(const Call& call, Type result) { return filter_macs(call, result, result.rank() - 1); }

}  // namespace

std::vector<BuiltinOp> tosa_window_ops() {
  return {
      // Images are [batch, spatial axes..., channels], and lists have an entry for each spatial axis. The last window
      // must end where the padded input does. Integer convolutions take i8 weights and sum i8 into i32, or i16 into
      // i48. The bias has the result's dtype, and one element or one for each channel. The weight is
      // [out, kernel..., in].
      {"tosa.conv2d(x: tensor, weight: tensor, bias: tensor, stride: int[] = [1, 1], before: int[] = [0, 0], "
       "after: int[] = [0, 0], dilation: int[] = [1, 1], input_zero: int = 0, weight_zero: int = 0)",
       kProduct, on<kActivations, infer_conv2d>, macs_by_result},
      {"tosa.conv3d(x: tensor, weight: tensor, bias: tensor, stride: int[] = [1, 1, 1], before: int[] = [0, 0, 0], "
       "after: int[] = [0, 0, 0], dilation: int[] = [1, 1, 1], input_zero: int = 0, weight_zero: int = 0)",
       kProduct, on<kActivations, infer_conv3d>, macs_by_result},
      // The weight is [height, width, in, multiplier].
      {"tosa.depthwise_conv2d(x: tensor, weight: tensor, bias: tensor, stride: int[] = [1, 1], before: int[] = [0, 0], "
       "after: int[] = [0, 0], dilation: int[] = [1, 1], input_zero: int = 0, weight_zero: int = 0)",
       kProduct, on<kActivations, infer_depthwise>, macs_by_result},
      // `out_before` and `out_after` extend the result, or crop it when negative: the opposite of `conv_transpose`.
      {"tosa.transpose_conv2d(x: tensor, weight: tensor, bias: tensor, stride: int[] = [1, 1], "
       "out_before: int[] = [0, 0], out_after: int[] = [0, 0], input_zero: int = 0, weight_zero: int = 0)",
       kProduct, on<kActivations, infer_transpose_conv>,
       [](const Call& call, Type) { return filter_macs(call, call.type("x"), 3); }},
      // Padding takes no part in either pool, nor in the count that the average divides by.
      {"tosa.avg_pool2d(x: tensor, kernel: int[], stride: int[] = [1, 1], before: int[] = [0, 0], "
       "after: int[] = [0, 0], input_zero: int = 0, output_zero: int = 0)",
       {},
       on<kActivations, with_zero_points<infer_tosa_pool>>},
      {"tosa.max_pool2d(x: tensor, kernel: int[], stride: int[] = [1, 1], before: int[] = [0, 0], "
       "after: int[] = [0, 0])",
       Trait::Exact | Trait::FindsExtreme, on<kActivations, infer_tosa_pool>},
      // `scale` is [y_n, y_d, x_n, x_d], and output cell i samples (i * d + offset) / n. "nearest" rounds halves up.
      // "bilinear" leaves integers multiplied by y_n * x_n, as i32 from i8 and as i48 from i16.
      {"tosa.resize(x: tensor, mode: string, scale: int[], offset: int[], border: int[])",
       {},
       on<kActivations, infer_tosa_resize>},
      // The result is i32 from i8, i48 from i16, and f32 from any float.
      {"tosa.matmul(a: tensor, b: tensor, a_zero: int = 0, b_zero: int = 0)", kProduct,
       on<kActivations, infer_tosa_matmul>, matrix_macs},
  };
}

}  // namespace rewrite
