#include "patterns/check/proof/terms.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "patterns/check/random.hpp"

namespace rewrite::proof {
namespace {

/// Far from any power of two, so that no two numbers that rules are likely to hold are the same in its field.
constexpr std::uint64_t kPrime = 0x6a09e667f3bcc91d;
/// This bounds both the memory and the chance that two different terms have one print.
constexpr std::int64_t kMostTerms = 1 << 20;
constexpr double kHuge = std::numeric_limits<double>::max();
/// Up to here, a double holds every integer.
constexpr double kExact = 0x1p53;
constexpr Range kTruth{0, 1, true};

std::uint64_t plus(std::uint64_t a, std::uint64_t b) { return a + b >= kPrime ? a + b - kPrime : a + b; }
std::uint64_t times(std::uint64_t a, std::uint64_t b) { return static_cast<unsigned __int128>(a) * b % kPrime; }

std::uint64_t power(std::uint64_t base, std::uint64_t exponent) {
  std::uint64_t result = 1;
  for (; exponent > 0; exponent /= 2, base = times(base, base))
    result = exponent % 2 != 0 ? times(result, base) : result;
  return result;
}

std::uint64_t in_field(std::int64_t value) {
  const std::int64_t rest = value % static_cast<std::int64_t>(kPrime);
  return static_cast<std::uint64_t>(rest) + (rest < 0 ? kPrime : 0);
}

std::uint64_t in_field(double value) {
  int exponent = 0;
  const auto digits = static_cast<std::int64_t>(std::frexp(value, &exponent) * kExact);
  return times(in_field(digits), exponent >= 53 ? power(2, exponent - 53) : power((kPrime + 1) / 2, 53 - exponent));
}

/// Of integers, with room for what rounding did to the bounds.
Range integers_among(std::initializer_list<double> bounds) {
  const auto moved = [](double bound, double end) {
    return std::clamp(std::fabs(bound) < kExact ? bound : std::nextafter(bound, end), -kHuge, kHuge);
  };
  return {moved(std::min(bounds), -kHuge), moved(std::max(bounds), kHuge), true};
}

Term build(Form form, std::initializer_list<Term> operands, Range range, const Attr& detail = {}) {
  for (const Term operand : operands) {
    if (!operand->range.is_finite()) throw Unproved{"it computes with an infinity or NaN"};
  }
  return (*operands.begin())->owner->make(form, operands, range, detail);
}

Term number_like(Term other, const Attr& value) { return other->owner->number(value); }
bool are_integers(Term a, Term b) { return a->range.is_integer && b->range.is_integer; }
double magnitude(Term a) { return std::max(-a->range.low, a->range.high); }

/// The same low bits, without the wraps that can't change them.
Term unwrapped(Term a, int bits) {
  if (a->widest_wrap < bits || !a->range.is_integer) return a;
  const Term first = unwrapped(a->operands.front(), bits);
  if (a->form == Form::Wrap) return first;
  const Term second = unwrapped(a->operands.back(), bits);
  return a->form == Form::Add ? first + second : first * second;
}

Term shift_count(Term count) { return minimum(maximum(count, number_like(count, 0)), number_like(count, 63)); }

}  // namespace

Range Range::of(DType dtype) {
  if (is_float(dtype)) return {-kHuge, kHuge, false};
  return {static_cast<double>(lowest_integer(dtype)), static_cast<double>(highest_integer(dtype)), true};
}

bool Range::fits(DType dtype) const { return low >= of(dtype).low && high < of(dtype).high + 1; }
bool Range::is_finite() const { return std::isfinite(low) && std::isfinite(high); }

Terms::Terms(std::uint64_t seed) : seed_(seed) {
  for (const int early : {-1, 0, 1}) number(early);
}

std::uint64_t Terms::print_of(Form form, std::span<const Term> operands, const Attr& detail) const {
  const auto print = [&](std::size_t i) { return operands[i]->print; };
  if (form == Form::Add) return plus(print(0), print(1));
  if (form == Form::Multiply) return times(print(0), print(1));
  if (form == Form::Choose) return plus(times(print(0), plus(print(1), kPrime - print(2))), print(2));
  if (form == Form::Reciprocal && operands[0]->form == Form::Number && print(0) != 0)
    return power(print(0), kPrime - 2);
  if (form == Form::Number && detail.is_int()) return in_field(detail.integer());
  if (form == Form::Number && std::isfinite(detail.real())) return in_field(detail.real());
  std::uint64_t hash = check::mixed(seed_ + static_cast<std::uint64_t>(form), detail.hash());
  for (const Term operand : operands) hash = check::mixed(hash, operand->print);
  return hash % kPrime;
}

Term Terms::make(Form form, std::span<const Term> operands, Range range, const Attr& detail) {
  if (form != Form::Number && range.is_integer && range.low == range.high) return number(range.low);
  ++uses_;
  const std::uint64_t print = print_of(form, operands, detail);
  const auto found = by_print_.find(print);
  // A number is the best way to say what a term is, even if another came first.
  if (found != by_print_.end() && (form != Form::Number || found->second.form == form)) return {&found->second};
  if (size() == kMostTerms) throw Unproved{"its results are too large to compare exactly"};
  int widest_wrap = form == Form::Wrap ? bit_width(detail.dtype()) : 0;
  if (form == Form::Add || form == Form::Multiply)
    widest_wrap = std::max(operands[0]->widest_wrap, operands[1]->widest_wrap);
  TermData data{this, print, form, range, {operands.begin(), operands.end()}, detail, widest_wrap};
  return {&by_print_.insert_or_assign(print, std::move(data)).first->second};
}

Term Terms::number(const Attr& value) {
  const double real = value.real();
  const bool is_whole = real == std::trunc(real) && std::fabs(real) < 0x1p63;
  const Attr plain = !value.is_int() && is_whole ? Attr(static_cast<std::int64_t>(real)) : value;
  Term& known = numbers_[plain.hash()];
  if (known.data != nullptr && known->detail == plain) return known;
  const bool is_rounded = value.is_int() && (!is_whole ? real > 0 : static_cast<std::int64_t>(real) != value.integer());
  return known = make(Form::Number, {}, is_rounded ? integers_among({real}) : Range{real, real, plain.is_int()}, plain);
}

Term Terms::unknown(std::uint64_t name, std::span<const Term> operands, Range range) {
  return make(Form::Unknown, operands, range, static_cast<std::int64_t>(name));
}

Term operator+(Term a, Term b) {
  if (!are_integers(a, b)) return build(Form::Add, {a, b}, Range::of(DType::F64));
  return build(Form::Add, {a, b}, integers_among({a->range.low + b->range.low, a->range.high + b->range.high}));
}

Term operator*(Term a, Term b) {
  if (!are_integers(a, b)) return build(Form::Multiply, {a, b}, Range::of(DType::F64));
  const Range &x = a->range, &y = b->range;
  return build(Form::Multiply, {a, b},
               integers_among({x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high}));
}

Term operator-(Term a) { return a * number_like(a, -1); }
Term reciprocal(Term a) { return build(Form::Reciprocal, {a}, Range::of(DType::F64)); }

Term extreme(Form form, std::span<const Term> operands) {
  const bool is_maximum = form == Form::Maximum;
  std::vector<Term> all;
  for (const Term operand : operands) {
    if (std::isnan(operand->range.low)) throw Unproved{"it computes with an infinity or NaN"};
    if (operand->form != form) all.push_back(operand);
    if (operand->form == form) all.insert(all.end(), operand->operands.begin(), operand->operands.end());
  }
  std::ranges::sort(all, {}, [](Term each) { return each->print; });
  all.erase(std::unique(all.begin(), all.end()), all.end());
  // Seen as for a maximum.
  const auto low = [&](Term each) { return is_maximum ? each->range.low : -each->range.high; };
  const auto high = [&](Term each) { return is_maximum ? each->range.high : -each->range.low; };
  const Term safest = *std::ranges::max_element(all, {}, [&](Term each) { return std::pair(low(each), high(each)); });
  std::erase_if(all, [&](Term each) { return each != safest && high(each) <= low(safest); });
  if (all.size() == 1) return safest;
  const double most = high(*std::ranges::max_element(all, {}, high));
  const bool is_integer = std::ranges::all_of(all, [](Term each) { return each->range.is_integer; });
  return safest->owner->make(
      form, all, is_maximum ? Range{low(safest), most, is_integer} : Range{-most, -low(safest), is_integer});
}

Term maximum(Term a, Term b) { return a->range.low >= b->range.high ? a : extreme(Form::Maximum, std::array{a, b}); }
Term minimum(Term a, Term b) { return a->range.high <= b->range.low ? a : extreme(Form::Minimum, std::array{a, b}); }

Term at_most(Term a, Term b) {
  if (a->range.high <= b->range.low || (a == b && a->range.is_finite())) return number_like(a, 1);
  return a->range.low > b->range.high ? number_like(a, 0) : build(Form::AtMost, {a, b}, kTruth);
}

Term equal(Term a, Term b) {
  if (a == b && !std::isnan(a->range.low)) return number_like(a, 1);
  if (a->range.low > b->range.high || b->range.low > a->range.high) return number_like(a, 0);
  if (a->print > b->print) std::swap(a, b);
  if (a->print == 0 && b->range.is_integer && b->range.fits(DType::Bool)) return logical_not(b);
  return build(Form::Equal, {a, b}, kTruth);
}

Term logical_not(Term a) { return number_like(a, 1) - a; }

Term choose(Term condition, Term a, Term b) {
  if (condition->form == Form::Number) return condition->print != 0 ? a : b;
  if (std::isnan(b->range.low)) return a->owner->make(Form::Choose, std::array{condition, a, b}, b->range);
  const Range both{std::min(a->range.low, b->range.low), std::max(a->range.high, b->range.high), are_integers(a, b)};
  return a->owner->make(Form::Choose, std::array{condition, a, b}, both);
}

Term rounded(Form form, Term a) {
  if (a->range.is_integer) return a;
  return build(form, {a}, integers_among({std::floor(a->range.low), std::ceil(a->range.high)}));
}

Term wrapped(Term a, DType dtype) {
  if (a->range.fits(dtype)) return a;
  const Term plain = unwrapped(a, bit_width(dtype));
  // The range of i64 is rounded up, so its own variables don't seem to fit.
  if (plain->range.fits(dtype) || (dtype == DType::I64 && plain->form == Form::Unknown)) return plain;
  return build(Form::Wrap, {plain}, Range::of(dtype), dtype);
}

Term quotient(Term a, Term b) {
  const bool is_positive = a->range.low >= 0 && b->range.low >= 0;
  return build(Form::Quotient, {a, b}, {is_positive ? 0 : -magnitude(a), magnitude(a), true});
}

Term shift_left(Term a, Term count) {
  count = shift_count(count);
  const double most = std::exp2(count->range.high);
  if (count->form == Form::Number && most < 0x1p63) return a * number_like(a, most);
  return build(Form::ShiftLeft, {a, count},
               integers_among({a->range.low, a->range.high, a->range.low * most, a->range.high * most}));
}

Term shift_right(Term a, Term count) {
  count = shift_count(count);
  if (count->print == 0) return a;
  const auto shifted = [](double value, double by) { return std::floor(std::ldexp(value, -static_cast<int>(by))); };
  const Range &x = a->range, &by = count->range;
  return build(Form::ShiftRight, {a, count},
               integers_among({shifted(x.low, by.low), shifted(x.low, by.high), shifted(x.high, by.low),
                               shifted(x.high, by.high)}));
}

Term bitwise(Form form, Term a, Term b) {
  if (a->print > b->print) std::swap(a, b);
  const double low = std::min(a->range.low, b->range.low);
  double limit = 1;
  while (limit < -low || limit <= std::max(a->range.high, b->range.high)) limit *= 2;
  return build(form, {a, b}, {low < 0 ? -limit : 0, limit - 1, true});
}

}  // namespace rewrite::proof
