// Kernels for the core ops that compute each element by itself, apart from quantization.
#include <cmath>

#include "ir/eval/elementwise.hpp"
#include "ir/eval/scalar_math.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

// Each of these makes a kernel from a function of elements, which has no state.

template <std::size_t Arity, typename Function>
Kernel on_any(Function) {
  return [](const KernelCall& call) {
    return Tensors{visit_compute(call.operands.back().dtype(), [&]<typename T>(T) {
      return map_elements<T, Arity>(call.result_type(), call.operands, Function{});
    })};
  };
}

template <std::size_t Arity = 1, typename Function>
Kernel on_floats(Function) {
  return [](const KernelCall& call) {
    return Tensors{visit_float(call.result_type().dtype(), [&]<typename T>(T) {
      return map_elements<T, Arity>(call.result_type(), call.operands, Function{});
    })};
  };
}

template <typename Function>
Kernel on_integer_pairs(Function) {
  return [](const KernelCall& call) {
    return Tensors{map_elements<std::int64_t, 2>(call.result_type(), call.operands, Function{})};
  };
}

template <typename T>
T negated(T x) {
  return T(-Wrapping<T>(x));
}

template <typename T>
T magnitude(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x < 0 ? negated(x) : x;
  } else {
    return std::fabs(x);
  }
}

void require_divisor(std::int64_t divisor) {
  if (divisor == 0) throw error("an integer is divided by zero");
}

template <typename T>
T quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    require_divisor(b);
    if (b == -1) return negated(a);
  }
  return a / b;
}

template <typename T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    require_divisor(b);
    return b == -1 ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

template <typename T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (exponent < 0) return magnitude(base) != 1 ? 0 : (exponent % 2 == 0 ? 1 : base);
    T result = 1;
    for (; exponent > 0; exponent /= 2, base = kMultiply(base, base)) {
      if (exponent % 2 != 0) result = kMultiply(result, base);
    }
    return result;
  } else {
    return exponent == 2 ? base * base : std::pow(base, exponent);
  }
}

/// A count that is negative or past the width shifts every bit out. Narrow integers lose theirs when they are stored.
bool shifts_all_out(std::int64_t count) { return count < 0 || count > 63; }

Tensors run_bit_not(const KernelCall& call) {
  const std::int64_t all_bits = call.result_type().dtype() == DType::Bool ? 1 : -1;
  return {map_elements<std::int64_t, 1>(call.result_type(), call.operands, [=](auto x) { return x ^ all_bits; })};
}

Tensors run_clamp(const KernelCall& call) {
  const DType dtype = call.result_type().dtype();
  return {visit_compute(dtype, [&]<typename T>(T) {
    const T least = number_as<T>(least_value(dtype));
    const T greatest = number_as<T>(greatest_value(dtype));
    const T min = call["min"].is_none() ? least : std::clamp(number_as<T>(call["min"]), least, greatest);
    const T max = call["max"].is_none() ? greatest : std::clamp(number_as<T>(call["max"]), least, greatest);
    return map_elements<T, 1>(call.result_type(), call.operands, [=](T x) {
      const T raised = x < min ? min : x;
      return raised > max ? max : raised;
    });
  })};
}

}  // namespace

std::vector<NamedKernel> pointwise_kernels() {
  return {
      {"cast", [](const KernelCall& call) { return Tensors{cast(call.tensor("x"), call["dtype"].dtype())}; }},
      {"neg", on_any<1>([](auto x) { return negated(x); })},
      {"abs", on_any<1>([](auto x) { return magnitude(x); })},
      {"clamp", run_clamp},
      {"add", on_any<2>(kAdd)},
      {"sub", on_any<2>([](auto a, auto b) { return kAdd(a, negated(b)); })},
      {"mul", on_any<2>(kMultiply)},
      {"div", on_any<2>([](auto a, auto b) { return quotient(a, b); })},
      {"fmod", on_any<2>([](auto a, auto b) { return truncated_remainder(a, b); })},
      {"pow", on_any<2>([](auto a, auto b) { return power(a, b); })},
      {"atan2", on_floats<2>([](auto a, auto b) { return std::atan2(a, b); })},
      {"maximum", on_any<2>(kMaximum)},
      {"minimum", on_any<2>(kMinimum)},
      {"equal", on_any<2>(std::equal_to())},
      {"greater", on_any<2>(std::greater())},
      {"greater_equal", on_any<2>(std::greater_equal())},
      {"bit_not", run_bit_not},
      {"bit_and", on_integer_pairs(std::bit_and())},
      {"bit_or", on_integer_pairs(std::bit_or())},
      {"bit_xor", on_integer_pairs(std::bit_xor())},
      {"shift_left", on_integer_pairs([](auto a, auto b) { return shifts_all_out(b) ? 0 : a << b; })},
      {"shift_right", on_integer_pairs([](auto a, auto b) { return a >> (shifts_all_out(b) ? 63 : b); })},
      {"where", on_any<3>([](auto condition, auto a, auto b) { return condition != 0 ? a : b; })},
      {"exp", on_floats([](auto x) { return std::exp(x); })},
      {"expm1", on_floats([](auto x) { return std::expm1(x); })},
      {"log", on_floats([](auto x) { return std::log(x); })},
      {"log1p", on_floats([](auto x) { return std::log1p(x); })},
      {"sqrt", on_floats([](auto x) { return std::sqrt(x); })},
      {"rsqrt", on_floats([](auto x) { return 1 / std::sqrt(x); })},
      {"tanh", on_floats([](auto x) { return std::tanh(x); })},
      {"reciprocal", on_floats([](auto x) { return 1 / x; })},
      {"sigmoid", on_floats([](auto x) { return 1 / (1 + std::exp(-x)); })},
      {"erf", on_floats([](auto x) { return std::erf(x); })},
      {"erfinv", on_floats([](auto x) { return inverse_erf(x); })},
      {"sin", on_floats([](auto x) { return std::sin(x); })},
      {"cos", on_floats([](auto x) { return std::cos(x); })},
      {"tan", on_floats([](auto x) { return std::tan(x); })},
      {"asin", on_floats([](auto x) { return std::asin(x); })},
      {"acos", on_floats([](auto x) { return std::acos(x); })},
      {"atan", on_floats([](auto x) { return std::atan(x); })},
      {"sinh", on_floats([](auto x) { return std::sinh(x); })},
      {"cosh", on_floats([](auto x) { return std::cosh(x); })},
      {"asinh", on_floats([](auto x) { return std::asinh(x); })},
      {"acosh", on_floats([](auto x) { return std::acosh(x); })},
      {"atanh", on_floats([](auto x) { return std::atanh(x); })},
      {"floor", on_floats([](auto x) { return std::floor(x); })},
      {"ceil", on_floats([](auto x) { return std::ceil(x); })},
      {"round", on_floats([](auto x) { return round_half_even(x); })},
  };
}

}  // namespace rewrite
