// Operators. With a tensor on either side they add an op to the graph.
#include <algorithm>
#include <cmath>

#include "ir/op_table.hpp"
#include "ir/support/checked.hpp"
#include "patterns/engine/builtins.hpp"

namespace rewrite {
namespace {

bool has_tensor(Arguments in) { return in[0].is_value() || in[1].is_value(); }
bool has_float(Arguments in) { return in[0].is_float() || in[1].is_float(); }
std::int64_t whole(const Attr& number) { return number.is_bool() ? std::int64_t{number.boolean()} : number.integer(); }

Attr on_tensors(Builder& builder, std::string_view op, const Attr& a, const Attr& b) {
  return builder.build(builtin_op(op), {a, b});
}

Attr plus(Builder& builder, Arguments in) {
  if (in[0].is_list()) {
    check_list_size(std::ssize(in[0].list()) + std::ssize(in[1].list()));
    std::vector<Attr> joined = in[0].list();
    joined.insert(joined.end(), in[1].list().begin(), in[1].list().end());
    return joined;
  }
  if (has_tensor(in)) return on_tensors(builder, "add", in[0], in[1]);
  return has_float(in) ? Attr(in[0].real() + in[1].real()) : Attr(checked_add(whole(in[0]), whole(in[1])));
}

Attr minus(Builder& builder, Arguments in) {
  if (has_tensor(in)) return on_tensors(builder, "sub", in[0], in[1]);
  return has_float(in) ? Attr(in[0].real() - in[1].real()) : Attr(checked_sub(whole(in[0]), whole(in[1])));
}

Attr times(Builder& builder, Arguments in) {
  if (in[0].is_list()) {
    const std::vector<Attr>& items = in[0].list();
    const std::int64_t size = checked_mul(std::ssize(items), std::max<std::int64_t>(in[1].integer(), 0));
    check_list_size(size);
    std::vector<Attr> repeated(size);
    for (std::int64_t i = 0; i < size; ++i) repeated[i] = items[i % items.size()];
    return repeated;
  }
  if (has_tensor(in)) return on_tensors(builder, "mul", in[0], in[1]);
  return has_float(in) ? Attr(in[0].real() * in[1].real()) : Attr(checked_mul(whole(in[0]), whole(in[1])));
}

Attr over(Builder& builder, Arguments in) {
  return has_tensor(in) ? on_tensors(builder, "div", in[0], in[1]) : Attr(in[0].real() / in[1].real());
}

Attr modulo(Builder& builder, Arguments in) {
  if (has_tensor(in)) return on_tensors(builder, "fmod", in[0], in[1]);
  if (has_float(in)) return in[0].real() - (in[1].real() * std::floor(in[0].real() / in[1].real()));
  const std::int64_t divisor = whole(in[1]);
  if (divisor == 0) throw error("division by zero");
  const std::int64_t rest = divisor == -1 ? 0 : whole(in[0]) % divisor;
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

Attr power(Builder& builder, Arguments in) {
  if (has_tensor(in)) return on_tensors(builder, "pow", in[0], in[1]);
  if (has_float(in) || whole(in[1]) < 0) return std::pow(in[0].real(), in[1].real());
  std::int64_t result = 1;
  std::int64_t base = whole(in[0]);
  for (std::int64_t exponent = whole(in[1]); exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = checked_mul(result, base);
    if (exponent > 1) base = checked_mul(base, base);
  }
  return result;
}

std::int64_t shift_amount(const Attr& amount) {
  if (amount.integer() < 0 || amount.integer() > 62) throw error("can't shift by {}", amount.integer());
  return amount.integer();
}

Attr negated(Builder& builder, Arguments in) {
  if (in[0].is_value()) return builder.build(builtin_op("neg"), {in[0]});
  return in[0].is_float() ? Attr(-in[0].real()) : Attr(checked_sub(0, whole(in[0])));
}

Attr greater(Builder& builder, const Attr& a, const Attr& b) {
  return a.is_value() || b.is_value() ? on_tensors(builder, "greater", a, b) : Attr(is_less(b, a));
}

Attr at_least(Builder& builder, const Attr& a, const Attr& b) {
  return a.is_value() || b.is_value() ? on_tensors(builder, "greater_equal", a, b)
                                      : Attr(is_less(b, a) || same_value(a, b));
}

Attr range(Builder& /*builder*/, Arguments in) {
  const std::int64_t size = std::max<std::int64_t>(checked_sub(in[1].integer(), in[0].integer()), 0);
  check_list_size(size);
  std::vector<Attr> items(size);
  for (std::int64_t i = 0; i < size; ++i) items[i] = in[0].integer() + i;
  return items;
}

Attr item_at(Builder& /*builder*/, Arguments in) {
  const std::vector<Attr>& items = in[0].list();
  const std::int64_t index = in[1].integer();
  if (index < -std::ssize(items) || index >= std::ssize(items))
    throw error("a list of {} has no item {}", items.size(), index);
  return items[index < 0 ? index + std::ssize(items) : index];
}

Attr items_between(Builder& /*builder*/, Arguments in) {
  const std::vector<Attr>& items = in[0].list();
  const auto position = [&](const Attr& bound, std::int64_t absent) {
    if (bound.is_none()) return absent;
    return std::clamp<std::int64_t>(bound.integer() + (bound.integer() < 0 ? std::ssize(items) : 0), 0,
                                    std::ssize(items));
  };
  const std::int64_t start = position(in[1], 0);
  return std::vector<Attr>(items.begin() + start, items.begin() + std::max(start, position(in[2], std::ssize(items))));
}

Attr is_in(Builder& /*builder*/, Arguments in) {
  return std::any_of(in[1].list().begin(), in[1].list().end(),
                     [&](const Attr& item) { return same_value(item, in[0]); });
}

}  // namespace

std::vector<BuiltinEntry> operator_builtins() {
  constexpr std::string_view kOperands = "(a: operand, b: operand)";
  return {
      {"+", "(a, b)", plus, ResultType::Arithmetic},
      {"-", kOperands, minus, ResultType::Arithmetic},
      {"*", "(a, b: operand)", times, ResultType::Arithmetic},
      {"/", kOperands, over, ResultType::Arithmetic},
      {"%", kOperands, modulo, ResultType::Arithmetic},
      {"**", kOperands, power, ResultType::Arithmetic},
      {"unary -", "(a: operand)", negated, ResultType::OfFirst},
      {"<<", "(a: int, b: int) -> int",
       [](Builder&, Arguments in) -> Attr {
         return checked_mul(in[0].integer(), std::int64_t{1} << shift_amount(in[1]));
       }},
      {">>", "(a: int, b: int) -> int",
       [](Builder&, Arguments in) -> Attr { return in[0].integer() >> shift_amount(in[1]); }},
      {">", kOperands, [](Builder& b, Arguments in) { return greater(b, in[0], in[1]); }, ResultType::Ordering},
      {"<", kOperands, [](Builder& b, Arguments in) { return greater(b, in[1], in[0]); }, ResultType::Ordering},
      {">=", kOperands, [](Builder& b, Arguments in) { return at_least(b, in[0], in[1]); }, ResultType::Ordering},
      {"<=", kOperands, [](Builder& b, Arguments in) { return at_least(b, in[1], in[0]); }, ResultType::Ordering},
      {"==", "(a, b) -> bool", [](Builder&, Arguments in) -> Attr { return same_value(in[0], in[1]); }},
      {"!=", "(a, b) -> bool", [](Builder&, Arguments in) -> Attr { return !same_value(in[0], in[1]); }},
      {"!", "(a: bool) -> bool", [](Builder&, Arguments in) -> Attr { return !in[0].boolean(); }},
      {"in", "(x, xs: any[]) -> bool", is_in},
      {"..", "(start: int, stop: int) -> int[]", range},
      {"[]", "(xs: any[], index: int)", item_at, ResultType::ItemOfFirst},
      {"[:]", "(xs: any[], start: int?, stop: int?)", items_between, ResultType::OfFirst},
  };
}

}  // namespace rewrite
