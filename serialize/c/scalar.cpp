#include "serialize/c/scalar.hpp"

#include <algorithm>
#include <array>

#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"
#include "serialize/c/spelling.hpp"

namespace rewrite::c {
namespace {

/// `{f}` ends the name of a function for the float type. Integers wrap by way of their unsigned type, `{U}`.
struct Spelling {
  std::string_view op;
  std::string_view for_floats;
  std::string_view for_integers;
};

/// Any other op on floats is the C library's function of its name.
constexpr std::array<Spelling, 19> kSpellings{{
    {"neg", "-{a}", "0 - ({U}){a}"},
    {"abs", "fabs{f}({a})", "{a} < 0 ? 0 - ({U}){a} : ({U}){a}"},
    {"add", "{a} + {b}", "({U}){a} + ({U}){b}"},
    {"sub", "{a} - {b}", "({U}){a} - ({U}){b}"},
    {"mul", "{a} * {b}", "({U}){a} * ({U}){b}"},
    {"div", "{a} / {b}", "{b} == -1 ? 0 - ({U}){a} : ({U})({a} / {b})"},
    {"fmod", "fmod{f}({a}, {b})", "{b} == -1 ? 0 : {a} % {b}"},
    {"maximum", "{a} > {b} || isnan({a}) ? {a} : {b}", "{a} > {b} ? {a} : {b}"},
    {"minimum", "{a} < {b} || isnan({a}) ? {a} : {b}", "{a} < {b} ? {a} : {b}"},
    {"equal", "{a} == {b}", "{a} == {b}"},
    {"greater", "{a} > {b}", "{a} > {b}"},
    {"greater_equal", "{a} >= {b}", "{a} >= {b}"},
    {"where", "{a} ? {b} : {c}", "{a} ? {b} : {c}"},
    {"round", "nearbyint{f}({a})", ""},
    {"bit_and", "", "{a} & {b}"},
    {"bit_or", "", "{a} | {b}"},
    {"bit_xor", "", "{a} ^ {b}"},
    {"shift_left", "", "{b} < 0 || {b} > {top} ? 0 : ({U}){a} << {b}"},
    {"shift_right", "", "{a} >> ({b} < 0 || {b} > {top} ? {top} : {b})"},
}};

struct Helper {
  std::string_view call;
  std::string_view definition;
};

constexpr std::array<Helper, 4> kHelpers{{
    {"fromF16(", R"(
static float fromF16(uint16_t half) {
  const uint32_t exponent = half >> 10 & 31, fraction = half & 1023u;
  union { uint32_t bits; float real; } size;
  size.bits = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
  if (exponent == 0) size.real = (float)fraction * 0x1p-24f;
  return half >> 15 ? -size.real : size.real;
}
)"},
    {"toF16(", R"(
static uint16_t toF16(float real) {
  union { float real; uint32_t bits; } size;
  uint32_t half;
  size.real = fabsf(real);
  half = (size.bits - (112u << 23) + 0xFFFu + (size.bits >> 13 & 1)) >> 13;
  if (size.real < 0x1p-14f) half = (uint32_t)nearbyintf(size.real * 0x1p24f);
  if (!(size.real < 65520.0f)) half = isnan(real) ? 0x7E00 : 0x7C00;
  return (uint16_t)(signbit(real) ? half | 0x8000 : half);
}
)"},
    {"fromBf16(", R"(
static float fromBf16(uint16_t half) {
  union { uint32_t bits; float real; } number;
  number.bits = (uint32_t)half << 16;
  return number.real;
}
)"},
    {"toBf16(", R"(
static uint16_t toBf16(float real) {
  union { float real; uint32_t bits; } number;
  number.real = real;
  return (uint16_t)(isnan(real) ? 0x7FC0 : (number.bits + 0x7FFF + (number.bits >> 16 & 1)) >> 16);
}
)"},
}};

bool is_half(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }

DType variable_dtype(DType dtype) {
  if (is_float(dtype)) return dtype == DType::F64 ? DType::F64 : DType::F32;
  return byte_size(dtype) == 8 ? DType::I64 : DType::I32;
}

}  // namespace

std::string variable_type(DType dtype) { return element_type(variable_dtype(dtype)); }

std::string literal(const Attr& number, DType dtype) {
  const Attr exact = Tensor::filled(Type(dtype, {}), number).at(0);
  const std::string text = element_literal(Tensor::filled(Type(variable_dtype(dtype), {}), exact), 0);
  // The library's NAN and INFINITY are floats.
  if (dtype == DType::F64 && (text.ends_with("NAN") || text.ends_with("INFINITY"))) return "((double)" + text + ")";
  return text.starts_with('-') ? "(" + text + ")" : text;
}

std::string loaded(const std::string& element, DType dtype) {
  return is_half(dtype) ? fmt::format("from{}16({})", dtype == DType::F16 ? "F" : "Bf", element) : element;
}

std::string stored(const std::string& value, DType dtype) {
  if (is_half(dtype)) return fmt::format("to{}16({})", dtype == DType::F16 ? "F" : "Bf", value);
  return element_type(dtype) == variable_type(dtype) ? value : fmt::format("({}){}", element_type(dtype), value);
}

std::string narrowed(const std::string& expression, DType dtype) {
  if (is_float(dtype)) return loaded(stored(expression, dtype), dtype);
  if (dtype == DType::Bool) return fmt::format("({}) != 0", expression);
  return fmt::format("({})({})", element_type(dtype), expression);
}

std::string scalar_op(std::string_view op, DType dtype, std::span<const std::string> operands) {
  const std::string_view suffix = dtype == DType::F64 ? "" : "f";
  const auto* spelling = std::ranges::find(kSpellings, op, &Spelling::op);
  if (spelling == kSpellings.end()) return fmt::format("{}{}({})", op, suffix, joined(operands));
  const auto operand = [&](std::size_t index) { return operands[std::min(index, operands.size() - 1)]; };
  return fmt::format(fmt::runtime(is_float(dtype) ? spelling->for_floats : spelling->for_integers),
                     fmt::arg("a", operand(0)), fmt::arg("b", operand(1)), fmt::arg("c", operand(2)),
                     fmt::arg("f", suffix), fmt::arg("U", "u" + variable_type(dtype)),
                     fmt::arg("top", bit_width(variable_dtype(dtype)) - 1));
}

std::string converted(const std::string& value, DType from, DType to) {
  if (is_float(from) && is_integer(to)) return saturated(value, from, to, lowest_integer(to), highest_integer(to));
  if (to == DType::Bool || variable_dtype(from) == variable_dtype(to)) return value;
  return fmt::format("({}){}", variable_type(to), value);
}

std::string saturated(const std::string& value, DType from, DType to, std::int64_t low, std::int64_t high) {
  const DType real = variable_dtype(from);
  return fmt::format("{0} > {1} ? ({0} < {2} ? ({3}){0} : {5}) : isnan({0}) ? 0 : {4}", value, literal(low, real),
                     literal(high, real), variable_type(to), literal(low, to), literal(high, to));
}

std::string functions_called_by(std::string_view code, std::string_view defined) {
  std::string definitions;
  for (const Helper& helper : kHelpers) {
    if (code.find(helper.call) != std::string_view::npos && defined.find(helper.call) == std::string_view::npos)
      definitions += helper.definition;
  }
  return definitions;
}

}  // namespace rewrite::c
