// The operators of TOSA 1.0: the INT and FP profiles with the int16 and bf16 extensions. Inference refuses all that
// the specification calls an error. What a profile or level lacks is for a target's descriptor to say.
// Constant operands that only configure an op, such as shapes and zero points, are attributes here. NaN propagates.
#include "ir/ops/tosa.hpp"

#include <limits>

#include "ir/ops/tosa_checks.hpp"

namespace rewrite {
namespace {

using enum DType;
using namespace tosa_checks;

// Elementwise ops.

Shape broadcast_at_one_rank(const Call& call) {
  const Type first = call.operand_types.front();
  Shape shape = first.shape();
  for (const Type type : call.operand_types.subspan(1)) {
    if (type.rank() != first.rank()) throw error("{} and {} must have one rank", to_string(first), to_string(type));
    shape = broadcast_shapes(shape, type.shape());
  }
  return shape;
}

Types infer_unary(const Call& call) { return {call.operand_types.front()}; }
Types infer_binary(const Call& call) { return {Type(common_dtype(call), broadcast_at_one_rank(call))}; }
Types infer_tosa_comparison(const Call& call) { return {infer_binary(call).front().with_dtype(Bool)}; }

Types infer_select(const Call& call) {
  const DType dtype = common_dtype({call.op, call.arguments, call.operand_types.subspan(1)});
  require_dtype(dtype, kMovable);
  return {Type(dtype, broadcast_at_one_rank(call))};
}

Types infer_mul(const Call& call) {
  const Type type = infer_binary(call).front();
  const std::int64_t shift = call["shift"].integer();
  if (shift < 0 || shift > 63) throw error("the shift {} is outside 0..63", shift);
  if (shift != 0 && type.dtype() != I32) throw error("it shifts only i32, not {}", to_string(type.dtype()));
  return {is_float(type.dtype()) ? type : type.with_dtype(I32)};
}

Types infer_tosa_clamp(const Call& call) {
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

Types infer_tosa_argmax(const Call& call) {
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

Types infer_tosa_slice(const Call& call) {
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
      // Operands that broadcast must have one rank. Integers must not overflow, except in an unshifted `mul`.
      {"tosa.add(a: tensor, b: tensor)", kCommutative | kAddsOrMultiplies, on<kArithmetic, infer_binary>},
      {"tosa.sub(a: tensor, b: tensor)", kPointwise | kAddsOrMultiplies, on<kArithmetic, infer_binary>},
      // Every integer product is i32. The shift rounds.
      {"tosa.mul(a: tensor, b: tensor, shift: int = 0)", kCommutative | kAddsOrMultiplies, on<kNumbers, infer_mul>},
      {"tosa.intdiv(a: tensor, b: tensor)", kPointwise, on<bit(I32), infer_binary>},
      // TOSA leaves the result open unless both are finite, and a > 0, or a = 0 and b > 0.
      {"tosa.pow(a: tensor, b: tensor)", kPointwise, on<kFloats, infer_binary>},
      {"tosa.maximum(a: tensor, b: tensor)", kCommutative | Trait::Exact, on<kArithmetic, infer_binary>},
      {"tosa.minimum(a: tensor, b: tensor)", kCommutative | Trait::Exact, on<kArithmetic, infer_binary>},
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
      {"tosa.equal(a: tensor, b: tensor)", kCommutative | Trait::Exact, on<kArithmetic, infer_tosa_comparison>},
      {"tosa.greater(a: tensor, b: tensor)", kPointwise | Trait::Exact, on<kArithmetic, infer_tosa_comparison>},
      {"tosa.greater_equal(a: tensor, b: tensor)", kPointwise | Trait::Exact, on<kArithmetic, infer_tosa_comparison>},
      {"tosa.select(condition: tensor, a: tensor, b: tensor)", kPointwise | Trait::Exact, on<bit(Bool), infer_select>},
      {"tosa.abs(x: tensor)", kPointwise | Trait::Exact, on<kArithmetic, infer_unary>},
      {"tosa.clz(x: tensor)", kPointwise, on<bit(I32), infer_unary>},
      {"tosa.negate(x: tensor, input_zero: int = 0, output_zero: int = 0)", kPointwise | Trait::Exact,
       on<kNumbers, with_zero_points<infer_unary>>},
      {"tosa.clamp(x: tensor, min: number? = none, max: number? = none)", kPointwise | Trait::Exact,
       on<kActivations, infer_tosa_clamp>},
      // i8 looks up 256 entries. i16 interpolates between 513, and gives an i32 with 7 more bits.
      {"tosa.table(x: tensor, table: table)", Trait::AnyLayout, on<bit(I8) | bit(I16), infer_table>},
      // Unlike `cast`, it rounds a float to the nearest integer, ties to even, and saturates.
      {"tosa.cast(x: tensor, dtype: dtype)", kPointwise | Trait::Exact, on<kMovable, infer_cast>},
      // saturate(round((x - input_zero) * multiplier / 2^shift) + output_zero). Several multipliers run along the last
      // axis, which then can't move. A multiplier has 32 bits, or 16 for i48. No other op takes or makes u8.
      // It is lazy: an accelerator widens a narrow constant for free, but runs slowly on one that is already wide.
      {"tosa.rescale(x: tensor, multipliers: int[], shifts: int[], input_zero: int, output_zero: int, dtype: dtype, "
       "double_round: bool = false)",
       Trait::AnyLayout | Trait::Lazy, on<kIntegers | bit(U8) | bit(I48), infer_rescale>},

      // A reduced axis stays, with size 1, except that `argmax` drops it.
      {"tosa.argmax(x: tensor, axis: int)", Trait::Exact, on<kActivations, infer_tosa_argmax>},
      {"tosa.reduce_all(x: tensor, axis: axis)", Trait::AnyLayout, on<bit(Bool), infer_reduce>},
      {"tosa.reduce_any(x: tensor, axis: axis)", Trait::AnyLayout, on<bit(Bool), infer_reduce>},
      {"tosa.reduce_max(x: tensor, axis: axis)", Trait::AnyLayout | Trait::Exact | Trait::FindsExtreme,
       on<kNumbers, infer_reduce>},
      {"tosa.reduce_min(x: tensor, axis: axis)", Trait::AnyLayout | Trait::Exact | Trait::FindsExtreme,
       on<kNumbers, infer_reduce>},
      {"tosa.reduce_product(x: tensor, axis: axis)", Trait::AnyLayout, on<kFloats, infer_reduce>},
      {"tosa.reduce_sum(x: tensor, axis: axis)", Trait::AnyLayout | Trait::Sums, on<kArithmetic, infer_reduce>},

      {"tosa.identity(x: tensor)", kPointwise | Trait::Idle | kRearranges, on<kMovable | bit(I48), infer_unary>},
      {"tosa.reshape(x: tensor, shape: int[])", Trait::Idle | kRearranges, on<kMovable, infer_view>},
      {"tosa.transpose(x: tensor, order: int[])", kRearranges, on<kMovable, with_axes<infer_permute>>},
      {"tosa.concat(xs: tensor[], axis: axis)", Trait::AnyLayout | Trait::Exact, on<kMovable, infer_concat>},
      {"tosa.pad(x: tensor, before: per_axis, after: per_axis, value: number = 0)", Trait::AnyLayout | Trait::Exact,
       on<kMovable, with_axes<infer_constant_pad>>},
      {"tosa.reverse(x: tensor, axis: axis)", Trait::AnyLayout | kRearranges, on<kMovable, infer_reverse>},
      {"tosa.slice(x: tensor, start: per_axis, size: per_axis)", Trait::AnyLayout | kRearranges,
       on<kMovable, with_axes<infer_tosa_slice>>},
      {"tosa.tile(x: tensor, times: per_axis)", Trait::AnyLayout | kRearranges, on<kMovable, with_axes<infer_repeat>>},
      // x is [batch, rows, channels] and the indices are i32[batch, count]. `scatter` may not write a row twice.
      {"tosa.gather(x: tensor, indices: tensor)", kRearranges, on<kNumbers, infer_gather>},
      {"tosa.scatter(x: tensor, indices: tensor, values: tensor)", Trait::Exact, on<kNumbers, infer_scatter>},
  };
  for (const char* signature : {"tosa.cos(x: tensor)", "tosa.erf(x: tensor)", "tosa.exp(x: tensor)",
                                "tosa.log(x: tensor)", "tosa.reciprocal(x: tensor)", "tosa.rsqrt(x: tensor)",
                                "tosa.sigmoid(x: tensor)", "tosa.sin(x: tensor)", "tosa.tanh(x: tensor)"}) {
    ops.push_back({signature, kPointwise, on<kFloats, infer_unary>});
  }
  for (const char* signature : {"tosa.ceil(x: tensor)", "tosa.floor(x: tensor)"})
    ops.push_back({signature, kPointwise | Trait::Exact, on<kFloats, infer_unary>});
  for (const BuiltinOp& op : tosa_window_ops()) ops.push_back(op);
  return ops;
}

}  // namespace rewrite
