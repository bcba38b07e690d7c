// The operators of TOSA 1.0: the INT and FP profiles with the int16 and bf16 extensions. Inference refuses all that
// the specification calls an error. What a profile or level lacks is for a target's descriptor to say.
// Constant operands that only configure an op, such as shapes and zero points, are attributes here. NaN propagates.
#include "ir/ops/tosa.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/ops/builtin.hpp"

namespace rewrite {
namespace {

using enum DType;

/// One bit for each dtype.
using DTypes = unsigned;

constexpr DTypes bit(DType dtype) { return 1U << static_cast<unsigned>(dtype); }

constexpr DTypes kFloats = bit(F16) | bit(BF16) | bit(F32);
constexpr DTypes kIntegers = bit(I8) | bit(I16) | bit(I32);
constexpr DTypes kNumbers = kIntegers | kFloats;
constexpr DTypes kMovable = kNumbers | bit(Bool);
constexpr DTypes kActivations = bit(I8) | bit(I16) | kFloats;
constexpr DTypes kArithmetic = bit(I32) | kFloats;

constexpr std::int64_t kMaxInt32 = std::numeric_limits<std::int32_t>::max();

void require_dtype(DType dtype, DTypes allowed, std::string_view what = "takes") {
  if ((bit(dtype) & allowed) != 0) return;
  std::string names;
  for (unsigned i = 0; allowed != 0; ++i, allowed >>= 1) {
    if ((allowed & 1) == 0) continue;
    if (!names.empty()) names += allowed == 1 ? " or " : ", ";
    names += to_string(static_cast<DType>(i));
  }
  throw error("it {} {}, not {}", what, names, to_string(dtype));
}

void require_operand(const Call& call, std::string_view name, Type wanted) {
  const Type type = call.type(name);
  if (type != wanted) throw error("`{}` must be {}, but is {}", name, to_string(wanted), to_string(type));
}

/// The argument `name`, which must be a list of `count` ints from `least` to `most`.
Shape bounded_list(const Call& call, std::string_view name, std::int64_t count, std::int64_t least,
                   std::int64_t most = kMaxInt32) {
  Shape items = call[name].integers();
  if (std::ssize(items) != count) throw error("`{}` needs {} entries, but has {}", name, count, items.size());
  for (const std::int64_t item : items) {
    if (item < least || item > most) throw error("`{}` holds {}, which is outside {}..{}", name, item, least, most);
  }
  return items;
}

void require_representable(const Call& call, std::string_view name, DType dtype) {
  if (is_float(dtype) || call[name].is_none()) return;
  const double value = call[name].real();
  if (value != std::trunc(value) || value < static_cast<double>(lowest_integer(dtype)) ||
      value > static_cast<double>(highest_integer(dtype))) {
    throw error("`{}` is {}, which is no {}", name, to_string(call[name]), to_string(dtype));
  }
}

void require_zero_point(const Call& call, std::string_view name, DType dtype) {
  if (dtype != I8 && dtype != U8 && call[name].integer() != 0) {
    throw error("`{}` is {}, but only 8-bit tensors have a zero point, not {}", name, call[name].integer(),
                to_string(dtype));
  }
  require_representable(call, name, dtype);
}

void require_sizes(std::span<const Type> types) {
  for (const Type type : types) {
    if (type.size() == 0) throw error("TOSA has no empty tensors such as {}", to_string(type));
    if (std::ranges::any_of(type.shape(), [](std::int64_t size) { return size > kMaxInt32; })) {
      throw error("an axis of {} is too long for 32 bits", to_string(type));
    }
  }
}

/// `infer` with the checks that all ops share. The first operand must have one of the dtypes `allowed`.
template <DTypes allowed, OpDef::Infer infer>
Types on(const Call& call) {
  if (!call.operand_types.empty()) require_dtype(call.operand_types.front().dtype(), allowed);
  require_sizes(call.operand_types);
  Types results = infer(call);
  require_sizes(results);
  return results;
}

// Windows.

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
  require_operand(call, "weight", weight.with_dtype(is_float(x.dtype()) ? x.dtype() : I8));
  if (filter.inputs != x.shape().back()) throw error("the weight {} doesn't fit {}", to_string(weight), to_string(x));
  if (call.type("bias") != Type(result, {1})) require_operand(call, "bias", Type(result, {filter.outputs}));
  require_zero_point(call, "input_zero", x.dtype());
  require_zero_point(call, "weight_zero", weight.dtype());
  return result;
}

Types convolved(const Call& call, const Filter& filter) {
  const DType dtype = check_filter(call, filter);
  Shape extent = bounded_list(call, "dilation", std::ssize(filter.kernel), 1);
  for (std::size_t i = 0; i < extent.size(); ++i) extent[i] = (extent[i] * (filter.kernel[i] - 1)) + 1;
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

Types infer_pool(const Call& call) {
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

/// For an op whose input and output have the same dtype and a zero point each.
template <OpDef::Infer infer>
Types with_zero_points(const Call& call) {
  require_zero_point(call, "input_zero", call.type("x").dtype());
  require_zero_point(call, "output_zero", call.type("x").dtype());
  return infer(call);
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

Types infer_resize(const Call& call) {
  const Type x = call.type("x");
  require_rank(x, 4, "x");
  const std::string_view mode = call["mode"].string();
  if (mode != "nearest" && mode != "bilinear")
    throw error(R"(the mode is "nearest" or "bilinear", not {})", quoted(mode));
  const Shape scale = bounded_list(call, "scale", 4, 1);
  const Shape offset = bounded_list(call, "offset", 2, -kMaxInt32);
  const Shape border = bounded_list(call, "border", 2, -kMaxInt32);
  Shape shape = x.shape();
  for (int i = 0; i < 2; ++i) {
    shape[i + 1] = resized_length(shape[i + 1], scale[2 * i], scale[(2 * i) + 1], offset[i], border[i]);
  }
  return {Type(mode == "bilinear" && !is_float(x.dtype()) ? tosa_accumulator(x.dtype()) : x.dtype(), shape)};
}

Types infer_matmul(const Call& call) {
  const Type a = call.type("a");
  const Type b = call.type("b");
  const DType dtype = common_dtype(call);
  require_rank(a, 3, "a");
  require_rank(b, 3, "b");
  if (a.dim(0) != b.dim(0) || a.dim(2) != b.dim(1)) throw error("{} and {} don't multiply", to_string(a), to_string(b));
  require_zero_point(call, "a_zero", dtype);
  require_zero_point(call, "b_zero", dtype);
  return {Type(tosa_accumulator(dtype), {a.dim(0), a.dim(1), b.dim(2)})};
}

// Elementwise ops.

Shape broadcast_operands(const Call& call) {
  const Type first = call.operand_types.front();
  Shape shape = first.shape();
  for (const Type type : call.operand_types.subspan(1)) {
    if (type.rank() != first.rank()) throw error("{} and {} must have one rank", to_string(first), to_string(type));
    shape = broadcast_shapes(shape, type.shape());
  }
  return shape;
}

Types infer_unary(const Call& call) { return {call.operand_types.front()}; }
Types infer_binary(const Call& call) { return {Type(common_dtype(call), broadcast_operands(call))}; }
Types infer_comparison(const Call& call) { return {infer_binary(call).front().with_dtype(Bool)}; }

Types infer_select(const Call& call) {
  const DType dtype = common_dtype({call.op, call.arguments, call.operand_types.subspan(1)});
  require_dtype(dtype, kMovable);
  return {Type(dtype, broadcast_operands(call))};
}

Types infer_mul(const Call& call) {
  const Type type = infer_binary(call).front();
  const std::int64_t shift = call["shift"].integer();
  if (shift < 0 || shift > 63) throw error("the shift {} is outside 0..63", shift);
  if (shift != 0 && type.dtype() != I32) throw error("it shifts only i32, not {}", to_string(type.dtype()));
  return {is_float(type.dtype()) ? type : type.with_dtype(I32)};
}

Types infer_clamp(const Call& call) {
  const Type x = call.type("x");
  require_representable(call, "min", x.dtype());
  require_representable(call, "max", x.dtype());
  const auto [min, max] = tosa_clamp_bounds(call);
  if (!(min.real() <= max.real())) throw error("{}..{} is no range", to_string(min), to_string(max));
  return {x};
}

Types infer_table(const Call& call) {
  const Type x = call.type("x");
  require_operand(call, "table", x.with_shape({x.dtype() == I8 ? 256 : 513}));
  return {x.dtype() == I8 ? x : x.with_dtype(I32)};
}

Types infer_cast(const Call& call) {
  const DType from = call.type("x").dtype();
  DTypes targets = kMovable;
  if (from == Bool) targets = kIntegers;
  if (is_float(from)) targets = kIntegers | (from == F32 ? kFloats : bit(F32));
  require_dtype(call["dtype"].dtype(), targets & ~bit(from), fmt::format("turns {} into", to_string(from)));
  return {call.type("x").with_dtype(call["dtype"].dtype())};
}

Types infer_rescale(const Call& call) {
  const Type x = call.type("x");
  const DType dtype = call["dtype"].dtype();
  DTypes targets = kIntegers;
  if (x.dtype() == U8) targets = bit(I8) | bit(I16);
  if (x.dtype() == I8 || x.dtype() == I16) targets |= bit(U8);
  require_dtype(dtype, targets, fmt::format("turns {} into", to_string(x.dtype())));
  require_zero_point(call, "input_zero", x.dtype());
  require_zero_point(call, "output_zero", dtype);
  const std::int64_t count = call["multipliers"].list().size() > 1 && x.rank() > 0 ? x.shape().back() : 1;
  bounded_list(call, "multipliers", count, 0, highest_integer(x.dtype() == I48 ? I16 : I32));
  bounded_list(call, "shifts", count, 2, 62);
  if (x.dtype() == I48 && call["double_round"].boolean()) throw error("it can't round i48 twice");
  return {x.with_dtype(dtype)};
}

// Reductions and data movement.

Types infer_reduce(const Call& call) {
  const Type x = call.type("x");
  Shape shape = x.shape();
  shape[axis_argument(call, "axis", x)] = 1;
  return {x.with_shape(shape)};
}

Types infer_argmax(const Call& call) {
  const Type x = call.type("x");
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis_argument(call, "axis", x));
  return {Type(I32, shape)};
}

template <OpDef::Infer infer>
Types with_axes(const Call& call) {
  if (call.type("x").rank() == 0) throw error("it needs a tensor with at least one axis");
  return infer(call);
}

Types infer_constant_pad(const Call& call) {
  require_representable(call, "value", call.type("x").dtype());
  return infer_pad(call);
}

Types infer_slice(const Call& call) {
  const Type x = call.type("x");
  const Shape start = bounded_list(call, "start", x.rank(), 0);
  const Shape size = bounded_list(call, "size", x.rank(), 1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (start[axis] + size[axis] > x.dim(axis)) {
      throw error("{} cells from {} don't fit in {}", to_string(size), to_string(start), to_string(x));
    }
  }
  return {x.with_shape(size)};
}

Types infer_gather(const Call& call) {
  const Type x = call.type("x");
  require_rank(x, 3, "x");
  require_rank(call.type("indices"), 2, "indices");
  const std::int64_t count = call.type("indices").dim(1);
  require_operand(call, "indices", Type(I32, {x.dim(0), count}));
  return {x.with_shape({x.dim(0), count, x.dim(2)})};
}

Types infer_scatter(const Call& call) {
  const Type x = call.type("x");
  const Type rows = infer_gather(call).front();
  require_operand(call, "values", rows);
  if (rows.dim(1) > x.dim(1)) throw error("it writes each row at most once, but has {} for {}", rows.dim(1), x.dim(1));
  return {x};
}

}  // namespace

DType tosa_accumulator(DType input) {
  if (is_float(input)) return F32;
  return input == I16 ? I48 : I32;
}

std::pair<Attr, Attr> tosa_clamp_bounds(const Call& call) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const DType dtype = call.type("x").dtype();
  Attr min = call["min"];
  Attr max = call["max"];
  if (min.is_none()) min = is_float(dtype) ? Attr(-kInfinity) : Attr(lowest_integer(dtype));
  if (max.is_none()) max = is_float(dtype) ? Attr(kInfinity) : Attr(highest_integer(dtype));
  return {min, max};
}

std::vector<BuiltinOp> tosa_ops() {
  constexpr Traits kPointwise = Trait::Pointwise | Trait::AnyLayout;
  constexpr Traits kCommutative = kPointwise | Trait::Commutative;
  std::vector<BuiltinOp> ops{
      // Images are [batch, spatial axes..., channels], and lists have an entry for each spatial axis. The last window
      // must end where the padded input does. Integer convolutions take i8 weights and sum i8 into i32, or i16 into
      // i48. The bias has the result's dtype, and one element or one for each channel. The weight is
      // [out, kernel..., in].
      {"tosa.conv2d(x: tensor, weight: tensor, bias: tensor, stride: int[] = [1, 1], before: int[] = [0, 0], "
       "after: int[] = [0, 0], dilation: int[] = [1, 1], input_zero: int = 0, weight_zero: int = 0)",
       {},
       on<kActivations, infer_conv2d>},
      {"tosa.conv3d(x: tensor, weight: tensor, bias: tensor, stride: int[] = [1, 1, 1], before: int[] = [0, 0, 0], "
       "after: int[] = [0, 0, 0], dilation: int[] = [1, 1, 1], input_zero: int = 0, weight_zero: int = 0)",
       {},
       on<kActivations, infer_conv3d>},
      // The weight is [height, width, in, multiplier].
      {"tosa.depthwise_conv2d(x: tensor, weight: tensor, bias: tensor, stride: int[] = [1, 1], before: int[] = [0, 0], "
       "after: int[] = [0, 0], dilation: int[] = [1, 1], input_zero: int = 0, weight_zero: int = 0)",
       {},
       on<kActivations, infer_depthwise>},
      // `out_before` and `out_after` extend the result, or crop it when negative: the opposite of `conv_transpose`.
      {"tosa.transpose_conv2d(x: tensor, weight: tensor, bias: tensor, stride: int[] = [1, 1], "
       "out_before: int[] = [0, 0], out_after: int[] = [0, 0], input_zero: int = 0, weight_zero: int = 0)",
       {},
       on<kActivations, infer_transpose_conv>},
      // Padding takes no part in either pool, nor in the count that the average divides by.
      {"tosa.avg_pool2d(x: tensor, kernel: int[], stride: int[] = [1, 1], before: int[] = [0, 0], "
       "after: int[] = [0, 0], input_zero: int = 0, output_zero: int = 0)",
       {},
       on<kActivations, with_zero_points<infer_pool>>},
      {"tosa.max_pool2d(x: tensor, kernel: int[], stride: int[] = [1, 1], before: int[] = [0, 0], after: int[] = [0, "
       "0])",
       {},
       on<kActivations, infer_pool>},
      // `scale` is [y_n, y_d, x_n, x_d], and output cell i samples (i * d + offset) / n. "nearest" rounds halves up.
      // "bilinear" leaves integers multiplied by y_n * x_n, as i32 from i8 and as i48 from i16.
      {"tosa.resize(x: tensor, mode: string, scale: int[], offset: int[], border: int[])",
       {},
       on<kActivations, infer_resize>},
      // The result is i32 from i8, i48 from i16, and f32 from any float.
      {"tosa.matmul(a: tensor, b: tensor, a_zero: int = 0, b_zero: int = 0)", {}, on<kActivations, infer_matmul>},

      // Operands that broadcast must have one rank. Integers must not overflow, except in an unshifted `mul`.
      {"tosa.add(a: tensor, b: tensor)", kCommutative, on<kArithmetic, infer_binary>},
      {"tosa.sub(a: tensor, b: tensor)", kPointwise, on<kArithmetic, infer_binary>},
      // Every integer product is i32. The shift rounds.
      {"tosa.mul(a: tensor, b: tensor, shift: int = 0)", kCommutative, on<kNumbers, infer_mul>},
      {"tosa.intdiv(a: tensor, b: tensor)", kPointwise, on<bit(I32), infer_binary>},
      // TOSA leaves the result open unless both are finite, and a > 0, or a = 0 and b > 0.
      {"tosa.pow(a: tensor, b: tensor)", kPointwise, on<kFloats, infer_binary>},
      {"tosa.maximum(a: tensor, b: tensor)", kCommutative, on<kArithmetic, infer_binary>},
      {"tosa.minimum(a: tensor, b: tensor)", kCommutative, on<kArithmetic, infer_binary>},
      {"tosa.arithmetic_right_shift(a: tensor, b: tensor, round: bool = false)", kPointwise,
       on<kIntegers, infer_binary>},
      {"tosa.logical_left_shift(a: tensor, b: tensor)", kPointwise, on<kIntegers, infer_binary>},
      {"tosa.logical_right_shift(a: tensor, b: tensor)", kPointwise, on<kIntegers, infer_binary>},
      {"tosa.bitwise_and(a: tensor, b: tensor)", kCommutative, on<kIntegers, infer_binary>},
      {"tosa.bitwise_or(a: tensor, b: tensor)", kCommutative, on<kIntegers, infer_binary>},
      {"tosa.bitwise_xor(a: tensor, b: tensor)", kCommutative, on<kIntegers, infer_binary>},
      {"tosa.bitwise_not(x: tensor)", kPointwise, on<kIntegers, infer_unary>},
      {"tosa.logical_and(a: tensor, b: tensor)", kCommutative, on<bit(Bool), infer_binary>},
      {"tosa.logical_or(a: tensor, b: tensor)", kCommutative, on<bit(Bool), infer_binary>},
      {"tosa.logical_xor(a: tensor, b: tensor)", kCommutative, on<bit(Bool), infer_binary>},
      {"tosa.logical_not(x: tensor)", kPointwise, on<bit(Bool), infer_unary>},
      {"tosa.equal(a: tensor, b: tensor)", kCommutative, on<kArithmetic, infer_comparison>},
      {"tosa.greater(a: tensor, b: tensor)", kPointwise, on<kArithmetic, infer_comparison>},
      {"tosa.greater_equal(a: tensor, b: tensor)", kPointwise, on<kArithmetic, infer_comparison>},
      {"tosa.select(condition: tensor, a: tensor, b: tensor)", kPointwise, on<bit(Bool), infer_select>},
      {"tosa.abs(x: tensor)", kPointwise, on<kArithmetic, infer_unary>},
      {"tosa.clz(x: tensor)", kPointwise, on<bit(I32), infer_unary>},
      {"tosa.negate(x: tensor, input_zero: int = 0, output_zero: int = 0)", kPointwise,
       on<kNumbers, with_zero_points<infer_unary>>},
      {"tosa.clamp(x: tensor, min: number? = none, max: number? = none)", kPointwise, on<kActivations, infer_clamp>},
      // i8 looks up 256 entries. i16 interpolates between 513, and gives an i32 with 7 more bits.
      {"tosa.table(x: tensor, table: table)", Trait::AnyLayout, on<bit(I8) | bit(I16), infer_table>},
      // Unlike `cast`, it rounds a float to the nearest integer, ties to even, and saturates.
      {"tosa.cast(x: tensor, dtype: dtype)", kPointwise, on<kMovable, infer_cast>},
      // saturate(round((x - input_zero) * multiplier / 2^shift) + output_zero). Several multipliers run along the last
      // axis, which then can't move. A multiplier has 32 bits, or 16 for i48. No other op takes or makes u8.
      {"tosa.rescale(x: tensor, multipliers: int[], shifts: int[], input_zero: int, output_zero: int, dtype: dtype, "
       "double_round: bool = false)",
       Trait::AnyLayout, on<kIntegers | bit(U8) | bit(I48), infer_rescale>},

      // A reduced axis stays, with size 1, except that `argmax` drops it.
      {"tosa.argmax(x: tensor, axis: int)", {}, on<kActivations, infer_argmax>},
      {"tosa.reduce_all(x: tensor, axis: axis)", Trait::AnyLayout, on<bit(Bool), infer_reduce>},
      {"tosa.reduce_any(x: tensor, axis: axis)", Trait::AnyLayout, on<bit(Bool), infer_reduce>},
      {"tosa.reduce_max(x: tensor, axis: axis)", Trait::AnyLayout, on<kNumbers, infer_reduce>},
      {"tosa.reduce_min(x: tensor, axis: axis)", Trait::AnyLayout, on<kNumbers, infer_reduce>},
      {"tosa.reduce_product(x: tensor, axis: axis)", Trait::AnyLayout, on<kFloats, infer_reduce>},
      {"tosa.reduce_sum(x: tensor, axis: axis)", Trait::AnyLayout, on<kArithmetic, infer_reduce>},

      {"tosa.identity(x: tensor)", kPointwise | Trait::Idle, on<kMovable | bit(I48), infer_unary>},
      {"tosa.reshape(x: tensor, shape: int[])", Trait::Idle, on<kMovable, infer_view>},
      {"tosa.transpose(x: tensor, order: int[])", {}, on<kMovable, with_axes<infer_permute>>},
      {"tosa.concat(xs: tensor[], axis: axis)", Trait::AnyLayout, on<kMovable, infer_concat>},
      {"tosa.pad(x: tensor, before: per_axis, after: per_axis, value: number = 0)", Trait::AnyLayout,
       on<kMovable, with_axes<infer_constant_pad>>},
      {"tosa.reverse(x: tensor, axis: axis)", Trait::AnyLayout, on<kMovable, infer_reverse>},
      {"tosa.slice(x: tensor, start: per_axis, size: per_axis)", Trait::AnyLayout,
       on<kMovable, with_axes<infer_slice>>},
      {"tosa.tile(x: tensor, times: per_axis)", Trait::AnyLayout, on<kMovable, with_axes<infer_repeat>>},
      // x is [batch, rows, channels] and the indices are i32[batch, count]. `scatter` may not write a row twice.
      {"tosa.gather(x: tensor, indices: tensor)", {}, on<kNumbers, infer_gather>},
      {"tosa.scatter(x: tensor, indices: tensor, values: tensor)", {}, on<kNumbers, infer_scatter>},
  };
  for (const char* signature :
       {"tosa.ceil(x: tensor)", "tosa.cos(x: tensor)", "tosa.erf(x: tensor)", "tosa.exp(x: tensor)",
        "tosa.floor(x: tensor)", "tosa.log(x: tensor)", "tosa.reciprocal(x: tensor)", "tosa.rsqrt(x: tensor)",
        "tosa.sigmoid(x: tensor)", "tosa.sin(x: tensor)", "tosa.tanh(x: tensor)"}) {
    ops.push_back({signature, kPointwise, on<kFloats, infer_unary>});
  }
  return ops;
}

}  // namespace rewrite
