// Kernels for the TOSA ops that compute each element by itself.
#include <bit>
#include <cmath>
#include <unordered_map>

#include "ir/eval/tosa_kernels.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

using Int = std::int64_t;

/// Runs the core op that has the same operands, and the same meaning wherever TOSA defines one.
Tensors run_core(const KernelCall& call) {
  static const std::unordered_map<std::string_view, std::string_view> renamed{
      {"tosa.bitwise_and", "bit_and"}, {"tosa.bitwise_or", "bit_or"},   {"tosa.bitwise_xor", "bit_xor"},
      {"tosa.bitwise_not", "bit_not"}, {"tosa.logical_and", "bit_and"}, {"tosa.logical_or", "bit_or"},
      {"tosa.logical_xor", "bit_xor"}, {"tosa.logical_not", "bit_not"}, {"tosa.negate", "neg"},
      {"tosa.select", "where"},
  };
  const std::string_view name = call.op.name;
  const auto found = renamed.find(name);
  return {run_op(found != renamed.end() ? found->second : name.substr(name.find('.') + 1),
                 {call.operands.begin(), call.operands.end()})};
}

/// Applies `function` to the elements of integer operands; floats go to the core op.
template <std::size_t Arity, typename Function>
Tensors map_integers(const KernelCall& call, Function function) {
  if (is_float(call.result_type().dtype())) return run_core(call);
  return {map_elements<Int, Arity>(call.result_type(), call.operands.first(Arity), function)};
}

/// The same, for a function whose value must fit in i32.
template <std::size_t Arity, typename Function>
Tensors map_checked(const KernelCall& call, Function function) {
  return map_integers<Arity>(
      call, [function, range = IntegerRange(DType::I32)](auto... x) { return range.checked(function(x...)); });
}

/// value / 2^shift, with halves rounded up.
Int shifted_to_nearest(Int value, Int shift) { return shift == 0 ? value : ((value >> (shift - 1)) + 1) >> 1; }

Tensors run_mul(const KernelCall& call) {
  const Int shift = call["shift"].integer();
  if (shift == 0) return map_integers<2>(call, std::multiplies());
  return map_checked<2>(call, [shift](Int a, Int b) { return shifted_to_nearest(a * b, shift); });
}

Tensors run_intdiv(const KernelCall& call) {
  return map_checked<2>(call, [](Int a, Int b) {
    if (b == 0) throw error("an integer is divided by zero");
    return a / b;
  });
}

Tensors run_pow(const KernelCall& call) {
  return {map_elements<float, 2>(call.result_type(), call.operands, [](float a, float b) {
    if (!std::isfinite(a) || !std::isfinite(b) || a < 0 || (a == 0 && b <= 0)) {
      throw error("TOSA leaves {} to the power of {} undefined", a, b);
    }
    return std::pow(a, b);
  })};
}

template <typename Shift>
Tensors map_shift(const KernelCall& call, Shift shift) {
  return map_integers<2>(call, [shift, bits = bit_width(call.result_type().dtype())](Int value, Int count) {
    if (count < 0 || count >= bits) throw error("a shift by {} is outside 0..{}", count, bits - 1);
    return shift(value, count);
  });
}

Tensors run_left_shift(const KernelCall& call) {
  return map_shift(call, [](Int value, Int count) { return value << count; });
}

Tensors run_logical_right_shift(const KernelCall& call) {
  const Int mask = (Int{1} << bit_width(call.result_type().dtype())) - 1;
  return map_shift(call, [mask](Int value, Int count) { return (value & mask) >> count; });
}

Tensors run_arithmetic_right_shift(const KernelCall& call) {
  const bool round = call["round"].boolean();
  return map_shift(call,
                   [round](Int value, Int count) { return round ? shifted_to_nearest(value, count) : value >> count; });
}

Tensors run_clz(const KernelCall& call) {
  return map_integers<1>(call, [](Int x) { return std::countl_zero(static_cast<std::uint32_t>(x)); });
}

Tensors run_negate(const KernelCall& call) {
  const DType dtype = call.result_type().dtype();
  if (dtype != DType::I8 && dtype != DType::I16) return map_checked<1>(call, std::negate());
  const Int zeros = call["input_zero"].integer() + call["output_zero"].integer();
  return map_integers<1>(call, [zeros, range = IntegerRange(dtype)](Int x) { return range.saturated(zeros - x); });
}

Tensors run_tosa_clamp(const KernelCall& call) {
  return {run_op("clamp", {call.tensor("x")}, {call["min"], call["max"]})};
}

Tensors run_table(const KernelCall& call) {
  const Tensor table = widened(call.tensor("table"));
  const std::span<const Int> entries = table.data<Int>();
  if (call.type("x").dtype() == DType::I8) {
    return map_integers<1>(call, [entries](Int x) { return entries[x + 128]; });
  }
  return map_integers<1>(call, [entries, slopes = IntegerRange(DType::I16)](Int x) {
    const Int index = (x + 32768) >> 7;
    return (entries[index] * 128) + (slopes.checked(entries[index + 1] - entries[index]) * (x & 127));
  });
}

Tensors run_cast(const KernelCall& call) {
  const Tensor& x = call.tensor("x");
  const DType dtype = call.result_type().dtype();
  return {cast(is_float(x.dtype()) && !is_float(dtype) ? run_op("round", {x}) : x, dtype)};
}

Tensors run_rescale(const KernelCall& call) {
  const Type result = call.result_type();
  const Shape channels = call["multipliers"].list().size() > 1 ? Shape{result.shape().back()} : Shape{};
  const Tensors operands{call.tensor("x"), tensor_from(call["multipliers"].integers()).reshaped(channels),
                         tensor_from(call["shifts"].integers()).reshaped(channels)};
  const Int input_zero = call["input_zero"].integer();
  const Int output_zero = call["output_zero"].integer();
  const bool double_round = call["double_round"].boolean();
  const bool wide = call.type("x").dtype() == DType::I48;
  const IntegerRange scaled_range(DType::I32);
  const IntegerRange result_range(result.dtype());
  return {map_elements<Int, 3>(result, operands, [=](Int x, Int multiplier, Int shift) {
    const Int scaled = wide ? scaled_range.checked(shifted_to_nearest(x * multiplier, shift))
                            : apply_scale(x - input_zero, multiplier, shift, double_round);
    return result_range.saturated(scaled + output_zero);
  })};
}

}  // namespace

Int apply_scale(Int value, Int multiplier, Int shift, bool double_round) {
  const Int half = Int{1} << (shift - 1);
  if (value < -half || value >= half) {
    throw error("{} is too large for a rescale with the shift {}, which takes {}..{}", value, shift, -half, half - 1);
  }
  const Int second_half = double_round && shift > 31 ? Int{1} << 30 : 0;
  return ((value * multiplier) + half + (value < 0 ? -second_half : second_half)) >> shift;
}

std::vector<NamedKernel> tosa_elementwise_kernels() {
  std::vector<NamedKernel> kernels{
      {"tosa.add", [](const KernelCall& call) { return map_checked<2>(call, std::plus()); }},
      {"tosa.sub", [](const KernelCall& call) { return map_checked<2>(call, std::minus()); }},
      {"tosa.abs", [](const KernelCall& call) { return map_checked<1>(call, [](Int x) { return std::abs(x); }); }},
      {"tosa.mul", run_mul},
      {"tosa.pow", run_pow},
      {"tosa.intdiv", run_intdiv},
      {"tosa.logical_left_shift", run_left_shift},
      {"tosa.logical_right_shift", run_logical_right_shift},
      {"tosa.arithmetic_right_shift", run_arithmetic_right_shift},
      {"tosa.clz", run_clz},
      {"tosa.negate", run_negate},
      {"tosa.clamp", run_tosa_clamp},
      {"tosa.table", run_table},
      {"tosa.cast", run_cast},
      {"tosa.rescale", run_rescale},
  };
  for (const char* op :
       {"tosa.maximum",     "tosa.minimum",     "tosa.bitwise_and",   "tosa.bitwise_or",  "tosa.bitwise_xor",
        "tosa.bitwise_not", "tosa.logical_and", "tosa.logical_or",    "tosa.logical_xor", "tosa.logical_not",
        "tosa.equal",       "tosa.greater",     "tosa.greater_equal", "tosa.select",      "tosa.ceil",
        "tosa.cos",         "tosa.erf",         "tosa.exp",           "tosa.floor",       "tosa.log",
        "tosa.reciprocal",  "tosa.rsqrt",       "tosa.sigmoid",       "tosa.sin",         "tosa.tanh"}) {
    kernels.push_back({op, run_core});
  }
  return kernels;
}

}  // namespace rewrite
