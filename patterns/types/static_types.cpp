#include "patterns/types/static_types.hpp"

namespace rewrite {
namespace {

using Base = AttrType::Base;

constexpr unsigned kInt = kinds_of(Base::Int);
constexpr unsigned kNumber = kinds_of(Base::Number);
constexpr unsigned kOperand = kinds_of(Base::Operand);

bool is_number(AttrType type) { return type.depth == 0 && (kinds_of(type.base) & ~kNumber) == 0; }

AttrType arithmetic_result(std::string_view operation, AttrType a, AttrType b) {
  const auto refuse = [&] { return error("`{}` doesn't apply to {} and {}", operation, to_string(a), to_string(b)); };
  if (a.depth > 0 && operation == "*") {
    if (!may_fit(b, {Base::Int})) throw refuse();
    return a;
  }
  if (a.depth > 0 || b.depth > 0) {
    if ((a.depth == 0 && !a.is(Base::Any)) || (b.depth == 0 && !b.is(Base::Any))) throw refuse();
    return a.depth > 0 && b.depth > 0 ? joined(a, b) : AttrType().list();
  }
  if (!may_fit(a, {Base::Operand}) || !may_fit(b, {Base::Operand})) throw refuse();
  if (a.is(Base::Tensor) || b.is(Base::Tensor)) return {Base::Tensor};
  if (!is_number(a) || !is_number(b)) return {};
  if (operation == "/" || a.is(Base::Float) || b.is(Base::Float)) return {Base::Float};
  return {operation == "**" || a.is(Base::Number) || b.is(Base::Number) ? Base::Number : Base::Int};
}

}  // namespace

bool may_fit(AttrType given, AttrType wanted) {
  if (given.base == Base::Any && given.depth <= wanted.depth) return true;
  if (wanted.base == Base::Any && wanted.depth <= given.depth) return true;
  if (given.depth != wanted.depth) return false;
  return (kinds_of(given.base) & (kinds_of(wanted.base) | (wanted.base == Base::Float ? kInt : 0))) != 0;
}

void require_fit(AttrType given, AttrType wanted, Span span, std::string_view what) {
  if (may_fit(given, wanted)) return;
  const Error failure = error("{} must be {}, but this is {}", what, to_string(wanted), to_string(given)).at(span);
  const bool divided =
      given.base == Base::Float && wanted.base == Base::Int && span.text().find('/') != std::string_view::npos;
  throw divided ? failure.with_help("`/` gives a float; `floor_div` gives an int") : failure;
}

AttrType joined(AttrType a, AttrType b) {
  if (a.depth != b.depth) return {Base::Any, std::min(a.depth, b.depth)};
  const unsigned kinds = kinds_of(a.base) | kinds_of(b.base);
  const Base base = a.base == b.base           ? a.base
                    : (kinds & ~kNumber) == 0  ? Base::Number
                    : (kinds & ~kOperand) == 0 ? Base::Operand
                                               : Base::Any;
  return {base, a.depth, a.optional || b.optional, a.optional_items || b.optional_items};
}

AttrType result_of(const Builtin& builtin, std::span<const AttrType> arguments) {
  const AttrType first = arguments.front();
  const AttrType last = arguments.back();
  switch (builtin.result_type) {
    case ResultType::Stated: break;
    case ResultType::OfFirst: return first;
    case ResultType::ItemOfFirst: return first.item();
    case ResultType::Arithmetic: return arithmetic_result(builtin.name, first, last);
    case ResultType::Ordering:
      if (first.is(Base::Tensor) || last.is(Base::Tensor)) return {Base::Tensor};
      return {is_number(first) && is_number(last) ? Base::Bool : Base::Any};
    case ResultType::Extreme:
      if (first.depth == 0) return joined(first, last);
      return first.base == Base::Bool ? AttrType{Base::Number} : first.item();
  }
  return builtin.stated_result;
}

}  // namespace rewrite
