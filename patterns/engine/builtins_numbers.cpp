// Functions of numbers and dtypes.
#include <cmath>
#include <numeric>

#include "ir/support/checked.hpp"
#include "patterns/engine/builtins.hpp"

namespace rewrite {
namespace {

Attr to_int(const Attr& number, double (*round)(double)) {
  if (number.is_int()) return number;
  const double rounded = round(number.real());
  if (!(std::fabs(rounded) < 0x1p63)) throw error("{} doesn't fit in an int", to_string(number));
  return static_cast<std::int64_t>(rounded);
}

std::int64_t floor_divide(std::int64_t a, std::int64_t b) {
  if (b == 0) throw error("division by zero");
  if (b == -1) return checked_sub(0, a);
  return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::int64_t magnitude(std::int64_t value) { return value < 0 ? checked_sub(0, value) : value; }

/// The dtype that is given, that of a tensor, or the widest one of a number's kind.
std::optional<DType> kind_of(const Builder& builder, const Attr& x) {
  if (x.is_value()) return builder.graph.type(x.value()).dtype();
  if (x.kind() == Attr::Kind::DType) return x.dtype();
  if (!x.is_number()) return std::nullopt;
  return x.is_bool() ? DType::Bool : x.is_int() ? DType::I64 : DType::F64;
}

Attr exponent(Builder& /*builder*/, Arguments in) {
  if (!std::isfinite(in[0].real())) throw error("{} has no exponent", to_string(in[0]));
  int power = 0;
  (void)std::frexp(in[0].real(), &power);
  return power;
}

Attr axis(Builder& /*builder*/, Arguments in) {
  // PyTorch lets a scalar be addressed as if it had one axis.
  const std::int64_t rank = std::max<std::int64_t>(in[1].integer(), 1);
  const std::int64_t dim = in[0].integer();
  if (dim < -rank || dim >= rank) throw error("a tensor of rank {} has no dimension {}", in[1].integer(), dim);
  return dim < 0 ? dim + rank : dim;
}

Attr miss(Builder& builder, Arguments in) {
  std::string reason;
  for (const Attr& part : in) {
    if (part.is_none()) continue;
    if (!reason.empty() && reason.back() != ' ') reason += ' ';
    reason += part.kind() == Attr::Kind::String
                  ? std::string(part.string())
                  : abridged(part, [&](ValueId value) { return to_string(builder.graph.type(value)); });
  }
  throw MissSignal{reason};
}

}  // namespace

std::vector<BuiltinEntry> number_builtins() {
  constexpr std::string_view kToInt = "(x: number) -> int";
  constexpr std::string_view kToFloat = "(x: number) -> float";
  constexpr std::string_view kOfInts = "(a: int, b: int) -> int";
  return {
      {"int", kToInt, [](Builder&, Arguments in) { return to_int(in[0], std::trunc); }},
      {"floor", kToInt, [](Builder&, Arguments in) { return to_int(in[0], std::floor); }},
      {"ceil", kToInt, [](Builder&, Arguments in) { return to_int(in[0], std::ceil); }},
      {"round", kToInt, [](Builder&, Arguments in) { return to_int(in[0], std::nearbyint); }},
      {"exponent", kToInt, exponent},
      {"float", kToFloat, [](Builder&, Arguments in) -> Attr { return in[0].real(); }},
      {"sqrt", kToFloat, [](Builder&, Arguments in) -> Attr { return std::sqrt(in[0].real()); }},
      {"exp", kToFloat, [](Builder&, Arguments in) -> Attr { return std::exp(in[0].real()); }},
      {"log", kToFloat, [](Builder&, Arguments in) -> Attr { return std::log(in[0].real()); }},
      {"log2", kToFloat, [](Builder&, Arguments in) -> Attr { return std::log2(in[0].real()); }},
      {"abs", "(x: number)",
       [](Builder&, Arguments in) {
         return in[0].is_int() ? Attr(magnitude(in[0].integer())) : Attr(std::fabs(in[0].real()));
       },
       ResultType::OfFirst},
      {"cast", "(x: number, dtype: dtype) -> number",
       [](Builder&, Arguments in) { return Tensor::filled(Type(in[1].dtype(), {}), in[0]).at(0); }},
      {"floor_div", kOfInts,
       [](Builder&, Arguments in) -> Attr { return floor_divide(in[0].integer(), in[1].integer()); }},
      {"ceil_div", kOfInts,
       [](Builder&, Arguments in) -> Attr { return -floor_divide(checked_sub(0, in[0].integer()), in[1].integer()); }},
      {"gcd", kOfInts,
       [](Builder&, Arguments in) -> Attr { return std::gcd(magnitude(in[0].integer()), magnitude(in[1].integer())); }},
      {"axis", "(dim: int, rank: int) -> int", axis},
      {"is_tensor", "(x) -> bool", [](Builder&, Arguments in) -> Attr { return in[0].is_value(); }},
      {"is_list", "(x) -> bool", [](Builder&, Arguments in) -> Attr { return in[0].is_list(); }},
      {"is_bool", "(x) -> bool", [](Builder& b, Arguments in) -> Attr { return kind_of(b, in[0]) == DType::Bool; }},
      {"is_integer", "(x) -> bool",
       [](Builder& b, Arguments in) -> Attr { return is_integer(kind_of(b, in[0]).value_or(DType::Bool)); }},
      {"is_float", "(x) -> bool",
       [](Builder& b, Arguments in) -> Attr { return is_float(kind_of(b, in[0]).value_or(DType::Bool)); }},
      {"bits", "(dtype: dtype) -> int", [](Builder&, Arguments in) -> Attr { return bit_width(in[0].dtype()); }},
      {"lowest", "(dtype: dtype) -> number",
       [](Builder&, Arguments in) {
         return is_float(in[0].dtype()) ? Attr(-highest_float(in[0].dtype())) : Attr(lowest_integer(in[0].dtype()));
       }},
      {"highest", "(dtype: dtype) -> number",
       [](Builder&, Arguments in) {
         return is_float(in[0].dtype()) ? Attr(highest_float(in[0].dtype())) : Attr(highest_integer(in[0].dtype()));
       }},
      {"has", "(feature: string) -> bool",
       [](Builder& b, Arguments in) -> Attr { return b.capabilities.has(in[0].string()); }},
      {"setting", "(name: string, default)",
       [](Builder& b, Arguments in) {
         const auto found = b.capabilities.settings.find(in[0].string());
         return found == b.capabilities.settings.end() ? in[1] : found->second;
       }},
      {"miss", "(reason: string, a = none, b = none, c = none, d = none, e = none)", miss},
  };
}

}  // namespace rewrite
