// What the pointwise ops make of one element. It follows their kernels in ir/eval, without the rounding of floats.

#include "ir/eval/compute.hpp"
#include "ir/op_table.hpp"
#include "ir/support/words.hpp"
#include "patterns/check/proof/meaning.hpp"

namespace rewrite::proof {
namespace {

using S = const Site&;

bool is_tosa(S s) { return s.op.vocabulary == Vocabulary::Tosa; }
Term less(Term a, Term b) { return logical_not(at_most(b, a)); }
Term absolute(Term a) { return maximum(a, -a); }
Term ceiling(Term a) { return -rounded(Form::Floor, -a); }
Term nonzero(S s, Term a) { return logical_not(equal(a, s.number(0))); }
Term clamped(Term a, Term low, Term high) { return minimum(maximum(a, low), high); }
Term arithmetic(S s, Term a) { return is_tosa(s) ? s.conditions.checked(a, s.dtype) : s.conditions.stored(a, s.dtype); }

Term saturated(S s, Term a) {
  return clamped(a, s.number(lowest_integer(s.dtype)), s.number(highest_integer(s.dtype)));
}

Term called(S s, std::string_view name, std::initializer_list<Term> operands, Range range) {
  auto hash = static_cast<std::uint64_t>(range.is_integer ? s.dtype : DType::F64);
  for (const char letter : name) hash = (hash * 1'000'003) + static_cast<unsigned char>(letter);
  for (const Term operand : operands) {
    if (!operand->range.is_finite()) throw Unproved{"it computes with an infinity or NaN"};
  }
  return s.terms.unknown(hash, operands, range);
}

/// Of these, only the domain is known.
Term transcendental(S s, Term a, Term, Term) {
  const std::string_view name = std::string_view(s.op.name).substr(is_tosa(s) ? 5 : 0);
  const auto require = [&](Term condition) { s.require_domain(condition); };
  if (is_among(name, {"log", "rsqrt"})) require(less(s.number(0), a));
  if (name == "log1p") require(less(s.number(-1), a));
  if (name == "sqrt") require(at_most(s.number(0), a));
  if (name == "acosh") require(at_most(s.number(1), a));
  if (is_among(name, {"asin", "acos"})) require(at_most(absolute(a), s.number(1)));
  if (is_among(name, {"atanh", "erfinv"})) require(less(absolute(a), s.number(1)));
  return called(s, name, {a}, Range::of(s.dtype));
}

/// Of these, not even that.
Term unknown_pair(S s, Term a, Term b, Term) {
  const Term is_defined =
      is_float(s.dtype) ? called(s, s.op.name + " is defined", {a, b}, Range::of(DType::Bool)) : s.number(1);
  is_tosa(s) ? s.conditions.require(is_defined) : s.require_domain(is_defined);
  return called(s, s.op.name, {a, b}, Range::of(s.dtype));
}

Term inverse(S s, Term a) {
  s.require_domain(nonzero(s, a));
  return reciprocal(a);
}

Term divided(S s, Term a, Term b, Term) {
  if (is_float(s.dtype)) return a * inverse(s, b);
  s.conditions.require(nonzero(s, b));
  return arithmetic(s, quotient(a, b));
}

Term remainder_of(S s, Term a, Term b, Term c) {
  if (is_float(s.dtype)) return unknown_pair(s, a, b, c);
  s.conditions.require(nonzero(s, b));
  return wrapped(a - (quotient(a, b) * b), s.dtype);
}

Term raised(S s, Term a, Term b, Term c) {
  constexpr double kMostFactors = 8;
  if (b->form != Form::Number || !b->range.is_integer || b->range.low < 0 || b->range.low > kMostFactors)
    return unknown_pair(s, a, b, c);
  Term result = s.number(1);
  for (std::int64_t i = 0; i < b->detail.integer(); ++i) result = result * a;
  return is_float(s.dtype) ? result : wrapped(result, s.dtype);
}

/// An integer with more digits than the float has becomes some other number.
Term as_float(S s, Term a, DType dtype) {
  const double limit = dtype == DType::BF16  ? 0x1p8
                       : dtype == DType::F16 ? 0x1p11
                       : dtype == DType::F32 ? 0x1p24
                                             : 0x1p53;
  if (a->range.low >= -limit && a->range.high <= limit) return a;
  return choose(at_most(absolute(a), s.number(limit)), a, called(s, to_string(dtype), {a}, Range::of(dtype)));
}

Term cast_to(S s, Term a, Term, Term) {
  const DType from = s.operand_types.front().dtype();
  if (from == s.dtype || (is_float(from) && is_float(s.dtype))) return a;
  if (s.dtype == DType::Bool) return nonzero(s, a);
  if (!is_float(from)) return is_float(s.dtype) ? as_float(s, a, s.dtype) : wrapped(a, s.dtype);
  if (is_tosa(s) || a->range.is_integer) return saturated(s, rounded(Form::Round, a));
  return saturated(s, choose(less(a, s.number(0)), ceiling(a), rounded(Form::Floor, a)));
}

Term clamp_to(S s, Term a, Term, Term) {
  const auto bound = [&](const Attr& given) {
    if (is_float(s.dtype)) return s.element(given);
    return saturated(s, s.number(number_as<std::int64_t>(given)));
  };
  if (!s["min"].is_none()) a = maximum(a, bound(s["min"]));
  return s["max"].is_none() ? a : minimum(a, bound(s["max"]));
}

Term inverted_bits(S s, Term a, Term, Term) {
  return s.number(lowest_integer(s.dtype) < 0 ? -1 : highest_integer(s.dtype)) - a;
}

template <Form Bits>
Term combined_bits(S s, Term a, Term b, Term) {
  if (s.dtype != DType::Bool) return wrapped(bitwise(Bits, a, b), s.dtype);
  return Bits == Form::BitAnd ? minimum(a, b) : Bits == Form::BitOr ? maximum(a, b) : logical_not(equal(a, b));
}

/// TOSA takes only counts below the width. For a core op, a negative one is as good as the largest.
Term count_of(S s, Term count) {
  if (!is_tosa(s)) return choose(at_most(s.number(0), count), count, s.number(63));
  s.conditions.require(at_most(s.number(0), count));
  s.conditions.require(at_most(count, s.number(bit_width(s.dtype) - 1)));
  return count;
}

Term shifted_up(S s, Term a, Term count, Term) {
  const Term is_count = minimum(at_most(s.number(0), count), at_most(count, s.number(63)));
  const Term shifted = wrapped(shift_left(a, is_tosa(s) ? count_of(s, count) : count), s.dtype);
  return is_tosa(s) ? shifted : choose(is_count, shifted, s.number(0));
}

Term shifted_to_nearest(S s, Term a, Term count) {
  return choose(equal(count, s.number(0)), a,
                shift_right(shift_right(a, count - s.number(1)) + s.number(1), s.number(1)));
}

Term shifted_down(S s, Term a, Term count, Term) {
  if (is_tosa(s) && s["round"].boolean()) return shifted_to_nearest(s, a, count_of(s, count));
  return shift_right(a, count_of(s, count));
}

Term shifted_without_sign(S s, Term a, Term count, Term) {
  const Term bits = choose(at_most(s.number(0), a), a, a + s.number(std::int64_t{1} << bit_width(s.dtype)));
  return wrapped(shift_right(bits, count_of(s, count)), s.dtype);
}

Term tosa_product(S s, Term a, Term b, Term) {
  if (is_float(s.dtype)) return a * b;
  if (s["shift"].integer() != 0) return arithmetic(s, shifted_to_nearest(s, a * b, s.number(s["shift"])));
  return s.conditions.in_original ? wrapped(a * b, s.dtype) : s.conditions.stored(a * b, s.dtype);
}

Term tosa_negated(S s, Term a, Term, Term) {
  if (s.dtype != DType::I8 && s.dtype != DType::I16) return arithmetic(s, -a);
  return saturated(s, s.number(s["input_zero"]) + s.number(s["output_zero"]) - a);
}

Term rescaled(S s, Term x, std::int64_t multiplier, std::int64_t shift) {
  if (s.operand_types.front().dtype() != DType::I48)
    return scaled_code(s, x - s.number(s["input_zero"]), multiplier, shift, s["double_round"].boolean());
  const Term scaled = shifted_to_nearest(s, x * s.number(multiplier), s.number(shift));
  return saturated(s, s.conditions.checked(scaled, DType::I32) + s.number(s["output_zero"]));
}

std::unordered_map<const OpDef*, ElementFunction> element_functions() {
  const std::vector<std::pair<std::vector<std::string_view>, ElementFunction>> listed{
      {{"add", "tosa.add"}, [](S s, Term a, Term b, Term) { return arithmetic(s, a + b); }},
      {{"sub", "tosa.sub"}, [](S s, Term a, Term b, Term) { return arithmetic(s, a - b); }},
      {{"mul"}, [](S s, Term a, Term b, Term) { return arithmetic(s, a * b); }},
      {{"tosa.mul"}, tosa_product},
      {{"neg"}, [](S s, Term a, Term, Term) { return arithmetic(s, -a); }},
      {{"tosa.negate"}, tosa_negated},
      {{"abs", "tosa.abs"}, [](S s, Term a, Term, Term) { return arithmetic(s, absolute(a)); }},
      {{"div", "tosa.intdiv"}, divided},
      {{"reciprocal", "tosa.reciprocal"}, [](S s, Term a, Term, Term) { return inverse(s, a); }},
      {{"fmod"}, remainder_of},
      {{"pow"}, raised},
      {{"atan2", "tosa.pow"}, unknown_pair},
      {{"maximum", "tosa.maximum"}, [](S, Term a, Term b, Term) { return maximum(a, b); }},
      {{"minimum", "tosa.minimum"}, [](S, Term a, Term b, Term) { return minimum(a, b); }},
      {{"clamp", "tosa.clamp"}, clamp_to},
      {{"equal", "tosa.equal"}, [](S, Term a, Term b, Term) { return equal(a, b); }},
      {{"greater", "tosa.greater"}, [](S, Term a, Term b, Term) { return less(b, a); }},
      {{"greater_equal", "tosa.greater_equal"}, [](S, Term a, Term b, Term) { return at_most(b, a); }},
      {{"where", "tosa.select"}, [](S, Term condition, Term a, Term b) { return choose(condition, a, b); }},
      {{"cast", "tosa.cast"}, cast_to},
      {{"floor", "tosa.floor"}, [](S, Term a, Term, Term) { return rounded(Form::Floor, a); }},
      {{"ceil", "tosa.ceil"}, [](S, Term a, Term, Term) { return ceiling(a); }},
      {{"round"}, [](S, Term a, Term, Term) { return rounded(Form::Round, a); }},
      {{"bit_not", "tosa.bitwise_not", "tosa.logical_not"}, inverted_bits},
      {{"bit_and", "tosa.bitwise_and", "tosa.logical_and"}, combined_bits<Form::BitAnd>},
      {{"bit_or", "tosa.bitwise_or", "tosa.logical_or"}, combined_bits<Form::BitOr>},
      {{"bit_xor", "tosa.bitwise_xor", "tosa.logical_xor"}, combined_bits<Form::BitXor>},
      {{"shift_left", "tosa.logical_left_shift"}, shifted_up},
      {{"shift_right", "tosa.arithmetic_right_shift"}, shifted_down},
      {{"tosa.logical_right_shift"}, shifted_without_sign},
      {{"tosa.clz"}, [](S s, Term a, Term, Term) { return called(s, "clz", {a}, {0, 32, true}); }},
      {{"exp",      "expm1",    "log",        "log1p",     "sqrt",        "rsqrt",    "tanh",     "sigmoid",
        "erf",      "erfinv",   "sin",        "cos",       "tan",         "asin",     "acos",     "atan",
        "sinh",     "cosh",     "asinh",      "acosh",     "atanh",       "tosa.cos", "tosa.erf", "tosa.exp",
        "tosa.log", "tosa.sin", "tosa.rsqrt", "tosa.tanh", "tosa.sigmoid"},
       transcendental},
  };
  std::unordered_map<const OpDef*, ElementFunction> functions;
  for (const auto& [names, function] : listed) {
    for (const std::string_view name : names) functions.emplace(&builtin_op(name), function);
  }
  return functions;
}

}  // namespace

ElementFunction element_function(const OpDef& op) {
  static const std::unordered_map<const OpDef*, ElementFunction> functions = element_functions();
  const auto found = functions.find(&op);
  return found != functions.end() ? found->second : nullptr;
}

Term scaled_code(const Site& site, Term value, std::int64_t multiplier, std::int64_t shift, bool rounds_twice) {
  const std::int64_t half = std::int64_t{1} << (shift - 1);
  site.conditions.require(at_most(site.number(-half), value));
  site.conditions.require(at_most(value, site.number(half - 1)));
  Term scaled = (value * site.number(multiplier)) + site.number(half);
  if (rounds_twice && shift > 31)
    scaled = scaled + choose(at_most(site.number(0), value), site.number(1 << 30), site.number(-(1 << 30)));
  return saturated(site, shift_right(scaled, site.number(shift)) + site.number(site["output_zero"]));
}

Term converted_code(const Site& site, Term x, const Attr& scale, const Attr& zero_or_shift) {
  if (is_tosa(site)) return rescaled(site, x, scale.integer(), zero_or_shift.integer());
  const auto single = [&](double value) { return site.number(static_cast<double>(static_cast<float>(value))); };
  const Term zero = site.number(zero_or_shift);
  if (site.op.has(Trait::Quantizes)) {
    const Term code = rounded(Form::Round, x * single(1 / scale.real())) + zero;
    return clamped(code, site.number(site["min"]), site.number(site["max"]));
  }
  if (site.dtype == DType::F64) return (as_float(site, x, DType::F64) - zero) * site.number(scale);
  return (as_float(site, x, DType::F32) - zero) * single(scale.real());
}

}  // namespace rewrite::proof
