// Core ops that compute each element by itself. Operands share one dtype and broadcast as in NumPy.
// Integer arithmetic wraps; NaN propagates as in PyTorch.
#include <algorithm>
#include <cmath>

#include "ir/ops/builtin.hpp"

namespace rewrite {
namespace {

Shape broadcast_operands(const Call& call) {
  Shape shape;
  for (const Type type : call.operand_types) shape = broadcast_shapes(shape, type.shape());
  return shape;
}

Types infer_any(const Call& call) {
  const Type first = call.operand_types.front();
  if (first == call.operand_types.back()) return {first};
  return {Type(common_dtype(call), broadcast_operands(call))};
}

Types infer_numbers(const Call& call) {
  require_numbers(call.operand_types.front());
  return infer_any(call);
}

Types infer_floats(const Call& call) {
  require_float(call.operand_types.front());
  return infer_any(call);
}

Types infer_bits(const Call& call) {
  if (is_float(call.operand_types.front().dtype())) throw error("it takes integers or bool, not floats");
  return infer_any(call);
}

Types infer_integers(const Call& call) {
  if (!is_integer(call.operand_types.front().dtype())) throw error("it takes integers");
  return infer_any(call);
}

Types infer_comparison(const Call& call) { return {infer_any(call).front().with_dtype(DType::Bool)}; }

Types infer_where(const Call& call) {
  if (call.type("condition").dtype() != DType::Bool) throw error("the condition must be bool");
  const DType dtype = common_dtype({call.op, call.arguments, call.operand_types.subspan(1)});
  return {Type(dtype, broadcast_operands(call))};
}

Types infer_clamp(const Call& call) {
  for (const char* name : {"min", "max"}) {
    if (!call[name].is_none() && std::isnan(call[name].real())) throw error("`{}` is NaN", name);
  }
  return infer_numbers(call);
}

void require_scale(double scale) {
  if (!std::isfinite(scale) || scale <= 0) throw error("a scale must be positive and finite, but is {}", scale);
}

/// Checks the parameters of a quantize or dequantize op, given its real and its integer side.
void check_quantization(const Call& call, Type real, DType codes) {
  require_float(real);
  if (!is_integer(codes)) throw error("quantized values must be integers, not {}", to_string(codes));
  if (call.op.find_param("scale")) {
    require_scale(call["scale"].real());
  } else {
    const std::int64_t channels = real.dim(axis_argument(call, "axis", real));
    list_argument(call, "zeros", channels, -kMaxElements);
    if (std::ssize(call["scales"].list()) != channels) throw error("it needs {} scales", channels);
    for (const Attr& scale : call["scales"].list()) require_scale(scale.real());
  }
  if (!call.op.find_param("min")) return;
  const std::int64_t min = call["min"].integer();
  const std::int64_t max = call["max"].integer();
  if (min > max || min < lowest_integer(codes) || max > highest_integer(codes)) {
    throw error("{}..{} is no range of {}", min, max, to_string(codes));
  }
}

Types infer_quantize(const Call& call) {
  check_quantization(call, call.type("x"), call["dtype"].dtype());
  return {call.type("x").with_dtype(call["dtype"].dtype())};
}

Types infer_dequantize(const Call& call) {
  const Type real = call.type("x").with_dtype(call["dtype"].dtype());
  check_quantization(call, real, call.type("x").dtype());
  return {real};
}

}  // namespace

std::vector<BuiltinOp> pointwise_ops() {
  constexpr Traits kPointwise = Trait::Pointwise | Trait::AnyLayout;
  constexpr Traits kCommutative = kPointwise | Trait::Commutative;
  std::vector<BuiltinOp> ops{
      // A float becomes an integer by truncation, and anything becomes bool by being nonzero.
      {"cast(x: tensor, dtype: dtype)", kPointwise | Trait::Exact,
       [](const Call& call) { return Types{call.type("x").with_dtype(call["dtype"].dtype())}; }},
      {"neg(x: tensor)", kPointwise | Trait::Exact | Trait::MayOverflow, infer_numbers},
      {"abs(x: tensor)", kPointwise | Trait::Exact | Trait::MayOverflow, infer_numbers},
      // When min is above max, the result is max.
      {"clamp(x: tensor, min: number? = none, max: number? = none)", kPointwise | Trait::Exact, infer_clamp},
      {"add(a: tensor, b: tensor)", kCommutative | kAddsOrMultiplies, infer_numbers},
      {"sub(a: tensor, b: tensor)", kPointwise | kAddsOrMultiplies, infer_numbers},
      {"mul(a: tensor, b: tensor)", kCommutative | kAddsOrMultiplies, infer_numbers},
      // On integers, `div` truncates. `fmod` has the sign of a.
      {"div(a: tensor, b: tensor)", kPointwise | Trait::MayOverflow, infer_numbers},
      {"fmod(a: tensor, b: tensor)", kPointwise | Trait::Exact, infer_numbers},
      {"pow(a: tensor, b: tensor)", kPointwise, infer_numbers},
      {"atan2(a: tensor, b: tensor)", kPointwise, infer_floats},
      {"maximum(a: tensor, b: tensor)", kCommutative | Trait::Exact, infer_numbers},
      {"minimum(a: tensor, b: tensor)", kCommutative | Trait::Exact, infer_numbers},
      {"equal(a: tensor, b: tensor)", kCommutative | Trait::Exact, infer_comparison},
      {"greater(a: tensor, b: tensor)", kPointwise | Trait::Exact, infer_comparison},
      {"greater_equal(a: tensor, b: tensor)", kPointwise | Trait::Exact, infer_comparison},
      // On bool, these are the logical ops.
      {"bit_not(x: tensor)", kPointwise, infer_bits},
      {"bit_and(a: tensor, b: tensor)", kCommutative, infer_bits},
      {"bit_or(a: tensor, b: tensor)", kCommutative, infer_bits},
      {"bit_xor(a: tensor, b: tensor)", kCommutative, infer_bits},
      {"shift_left(a: tensor, b: tensor)", kPointwise, infer_integers},
      {"shift_right(a: tensor, b: tensor)", kPointwise, infer_integers},
      {"where(condition: tensor, a: tensor, b: tensor)", kPointwise | Trait::Exact, infer_where},
      // clamp(round_half_even(x * (1 / scale)) + zero, min, max), computed in f32.
      {"quantize(x: tensor, scale: float, zero: int, min: int, max: int, dtype: dtype)",
       kPointwise | Trait::Idle | Trait::Quantizes, infer_quantize},
      // (x - zero) * scale. It is never folded: its integer operand is what the accelerator needs.
      {"dequantize(x: tensor, scale: float, zero: int, dtype: dtype = f32)",
       kPointwise | Trait::Idle | Trait::Lazy | Trait::Dequantizes | Trait::Polynomial, infer_dequantize},
      // The same, with a scale and a zero point for each position along one axis.
      {"quantize_channels(x: tensor, scales: float[], zeros: int[], axis: axis, min: int, max: int, dtype: dtype)",
       Trait::AnyLayout | Trait::Idle | Trait::Quantizes, infer_quantize},
      {"dequantize_channels(x: tensor, scales: float[], zeros: int[], axis: axis, dtype: dtype = f32)",
       Trait::AnyLayout | Trait::Idle | Trait::Lazy | Trait::Dequantizes, infer_dequantize},
  };
  for (const char* signature :
       {"exp(x: tensor)",    "expm1(x: tensor)", "log(x: tensor)",        "log1p(x: tensor)",   "sqrt(x: tensor)",
        "rsqrt(x: tensor)",  "tanh(x: tensor)",  "reciprocal(x: tensor)", "sigmoid(x: tensor)", "erf(x: tensor)",
        "erfinv(x: tensor)", "sin(x: tensor)",   "cos(x: tensor)",        "tan(x: tensor)",     "asin(x: tensor)",
        "acos(x: tensor)",   "atan(x: tensor)",  "sinh(x: tensor)",       "cosh(x: tensor)",    "asinh(x: tensor)",
        "acosh(x: tensor)",  "atanh(x: tensor)"}) {
    ops.push_back({signature, kPointwise, infer_floats});
  }
  // `round` takes ties to even.
  for (const char* signature : {"floor(x: tensor)", "ceil(x: tensor)", "round(x: tensor)"})
    ops.push_back({signature, kPointwise | Trait::Exact, infer_floats});
  return ops;
}

}  // namespace rewrite
