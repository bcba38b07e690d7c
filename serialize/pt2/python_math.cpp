#include "serialize/pt2/python_math.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "ir/support/checked.hpp"
#include "ir/support/words.hpp"

namespace rewrite::pt2 {
namespace {

Attr as_whole(double real) { return std::abs(real) < 0x1p63 ? Attr(static_cast<std::int64_t>(real)) : Attr(); }

std::int64_t whole_of(const Attr& number) {
  return number.is_bool() ? std::int64_t{number.boolean()} : number.integer();
}

Attr of_one_number(std::string_view name, const Attr& x) {
  const double real = x.real();
  if (is_among(name, {"Integer", "Identity"})) return x;
  if (is_among(name, {"Float", "ToFloat", "float", "sym_float"})) return real;
  if (is_among(name, {"Not", "sym_not"})) return real == 0;
  if (is_among(name, {"Abs", "abs"})) return real < 0 ? python_function("-", {0, x}) : x;
  if (is_among(name, {"OpaqueUnaryFn_sqrt", "sqrt", "_sym_sqrt"})) return std::sqrt(real);
  if (name == "TruncToFloat") return std::trunc(real);
  const auto rounded = [&](double whole) { return x.is_float() ? as_whole(whole) : Attr(whole_of(x)); };
  if (is_among(name, {"TruncToInt", "trunc", "int", "sym_int"})) return rounded(std::trunc(real));
  if (is_among(name, {"FloorToInt", "floor"})) return rounded(std::floor(real));
  if (is_among(name, {"CeilToInt", "ceiling", "ceil"})) return rounded(std::ceil(real));
  return is_among(name, {"RoundToInt", "round"}) ? rounded(std::nearbyint(real)) : Attr();
}

Attr whole_power(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0 || exponent >= 64) return std::pow(double(base), double(exponent));
  std::int64_t power = 1;
  while (exponent-- > 0) power = checked_mul(power, base);
  return power;
}

/// Rounds down, so that the remainder has the divisor's sign.
Attr floored(std::int64_t a, std::int64_t b, bool gives_rest) {
  if (b == 0) return {};
  if (b == -1) return gives_rest ? 0 : checked_sub(0, a);
  const bool steps_down = a % b != 0 && (a < 0) != (b < 0);
  return gives_rest ? (a % b) + (steps_down ? b : 0) : (a / b) - (steps_down ? 1 : 0);
}

Attr of_two_integers(std::string_view name, std::int64_t a, std::int64_t b) {
  if (is_among(name, {"+", "Add"})) return checked_add(a, b);
  if (name == "-") return checked_sub(a, b);
  if (is_among(name, {"*", "Mul"})) return checked_mul(a, b);
  if (is_among(name, {"**", "Pow", "PowByNatural"})) return whole_power(a, b);
  if (is_among(name, {"//", "FloorDiv", "CleanDiv"})) return floored(a, b, false);
  if (is_among(name, {"%", "Mod", "PythonMod"})) return floored(a, b, true);
  if (name == "CeilDiv") return python_function("-", {0, floored(checked_sub(0, a), b, false)});
  if (is_among(name, {"&", "BitwiseFn_bitwise_and"})) return a & b;
  if (is_among(name, {"|", "BitwiseFn_bitwise_or"})) return a | b;
  if (is_among(name, {"^", "BitwiseFn_bitwise_xor"})) return a ^ b;
  if (is_among(name, {"<<", "LShift"})) return python_function("*", {a, whole_power(2, b)});
  return is_among(name, {">>", "RShift"}) ? python_function("//", {a, whole_power(2, b)}) : Attr();
}

Attr of_two_numbers(std::string_view name, const Attr& first, const Attr& second) {
  const bool are_whole = !first.is_float() && !second.is_float();
  if (Attr exact = are_whole ? of_two_integers(name, whole_of(first), whole_of(second)) : Attr(); !exact.is_none())
    return exact;
  const double a = first.real();
  const double b = second.real();
  const std::partial_ordering order = are_whole ? whole_of(first) <=> whole_of(second) : a <=> b;
  if (is_among(name, {"==", "Equality"})) return std::is_eq(order);
  if (is_among(name, {"!=", "Unequality"})) return std::is_neq(order);
  if (is_among(name, {"<", "StrictLessThan"})) return std::is_lt(order);
  if (is_among(name, {"<=", "LessThan"})) return std::is_lteq(order);
  if (is_among(name, {">", "StrictGreaterThan"})) return std::is_gt(order);
  if (is_among(name, {">=", "GreaterThan"})) return std::is_gteq(order);
  if (is_among(name, {"Max", "max", "sym_max"})) return std::is_lt(order) ? second : first;
  if (is_among(name, {"Min", "min", "sym_min"})) return std::is_gt(order) ? second : first;
  if (is_among(name, {"+", "Add"})) return a + b;
  if (name == "-") return a - b;
  if (is_among(name, {"*", "Mul"})) return a * b;
  if (is_among(name, {"**", "Pow", "FloatPow"})) return std::pow(a, b);
  if (b == 0) return {};
  if (is_among(name, {"/", "Rational", "IntTrueDiv", "FloatTrueDiv"})) return a / b;
  return is_among(name, {"//", "FloorDiv"}) ? Attr(std::floor(a / b)) : Attr();
}

/// One argument may decide, although another has no value.
Attr decided_by(bool deciding, const std::vector<Attr>& arguments) {
  const auto decides = [&](const Attr& each) { return each.is_number() && (each.real() != 0) == deciding; };
  if (std::ranges::any_of(arguments, decides)) return deciding;
  return std::ranges::all_of(arguments, &Attr::is_number) ? Attr(!deciding) : Attr();
}

Attr first_that_holds(const std::vector<Attr>& pairs) {
  for (const Attr& pair : pairs) {
    if (!pair.is_list() || !pair.list().back().is_number()) break;
    if (pair.list().back().real() != 0) return pair.list().front();
  }
  return {};
}

/// Whether these sizes, and then as many strides, cover a stretch of memory once.
Attr is_dense(const std::vector<Attr>& arguments) {
  const std::size_t rank = arguments.size() / 2;
  std::vector<std::pair<double, double>> axes;
  for (std::size_t i = 0; i < rank; ++i) {
    if (arguments[i].real() != 1) axes.emplace_back(arguments[rank + i].real(), arguments[i].real());
  }
  std::ranges::sort(axes);
  double covered = 1;
  for (const auto& [stride, size] : axes) {
    if (stride != covered) return 0;
    covered *= size;
  }
  return 1;
}

}  // namespace

Attr python_function(std::string_view name, const std::vector<Attr>& arguments) {
  if (arguments.empty()) return {};
  if (is_among(name, {"or", "Or", "and", "And"})) return decided_by(name.size() == 2, arguments);
  if (name == "ExprCondPair") return arguments;
  if (name == "Piecewise") return first_that_holds(arguments);
  if (is_among(name, {"Where", "sym_ite"}) && arguments.size() == 3 && arguments.front().is_number())
    return arguments[arguments.front().real() != 0 ? 1 : 2];
  if (!std::ranges::all_of(arguments, &Attr::is_number)) return {};
  if (arguments.size() == 1) return of_one_number(name, arguments.front());
  if (name == "IsNonOverlappingAndDenseIndicator" && std::ranges::all_of(arguments, &Attr::is_int))
    return is_dense(arguments);
  if (name == "ModularIndexing" && arguments.size() == 3)
    return python_function("%", {python_function("//", {arguments[0], arguments[1]}), arguments[2]});
  Attr result = arguments.front();
  for (const Attr& next : std::span(arguments).subspan(1))
    result = result.is_none() ? result : of_two_numbers(name, result, next);
  return result;
}

}  // namespace rewrite::pt2
