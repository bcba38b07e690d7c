#include "patterns/check/proof/plain_pattern.hpp"

#include <cmath>

#include <range/v3/view/zip.hpp>

#include "patterns/check/proof/terms.hpp"
#include "patterns/engine/terms.hpp"

namespace rewrite::proof {
namespace {

using PatternKind = Pattern::Kind;

/// Named patterns may multiply each other's size.
constexpr std::uint32_t kMostSlots = 1000;

[[noreturn]] void refuse(const Pattern& pattern) {
  throw Unproved{fmt::format("the instances of `{}` can't be listed", pattern.span.text())};
}

void move_slots(Pattern& pattern, std::uint32_t offset) {
  if (pattern.kind == PatternKind::Same && pattern.slot == 0) refuse(pattern);
  pattern.slot += offset;
  for (Pattern& part : pattern.parts) move_slots(part, offset);
}

/// Makes what binds the variable match the argument too. Returns whether it is bound in every way to match.
bool give_argument(Pattern& pattern, std::uint32_t slot, const Pattern& argument) {
  if (pattern.kind != PatternKind::Bind || pattern.slot != slot) {
    const auto given =
        std::ranges::count_if(pattern.parts, [&](Pattern& part) { return give_argument(part, slot, argument); });
    return pattern.kind == PatternKind::Either ? given == std::ssize(pattern.parts) : given > 0;
  }
  if (pattern.parts.empty()) {
    pattern.parts.push_back(argument);
    return true;
  }
  if (!argument.parts.empty() || !has_part(argument, {PatternKind::Bind, PatternKind::Same})) refuse(argument);
  Pattern named = argument;
  named.inverted = pattern.inverted;
  named.parts.push_back(std::move(pattern));
  pattern = std::move(named);
  return true;
}

}  // namespace

Pattern without_names(const Pattern& pattern, std::uint32_t& slots) {
  Pattern plain = pattern;
  for (Pattern& part : plain.parts) part = without_names(part, slots);
  if (pattern.kind != PatternKind::Named) return plain;
  const Function& named = *pattern.named;
  const std::uint32_t offset = std::exchange(slots, slots + named.slots);
  if (slots > kMostSlots) refuse(pattern);
  Pattern body = named.pattern.value();
  move_slots(body, offset);
  body = without_names(body, slots);
  for (const auto& [argument, param, slot] : ranges::views::zip(plain.parts, named.params, named.param_slots)) {
    if (argument.kind == PatternKind::Wildcard || give_argument(body, offset + slot, argument)) continue;
    // A `let` computes it, which is harmless only if nothing else has to be the same tensor.
    const auto base = param.type.base;
    if (base == AttrType::Base::Tensor || base == AttrType::Base::Operand || base == AttrType::Base::Any)
      refuse(pattern);
  }
  body.inverted = pattern.inverted;
  return body;
}

Pattern without_terms(Pattern pattern) {
  for (Pattern& part : pattern.parts) part = without_terms(std::move(part));
  const std::span<const OpDef* const> ops = ops_opened_by(pattern.kind);
  if (ops.empty()) return pattern;
  const auto is_number = [](const Pattern& part) {
    return part.kind == PatternKind::Number || part.kind == PatternKind::Scalar;
  };
  std::optional<Pattern> whole;
  for (const Pattern& term : pattern.parts) {
    // `x / 0.5` matches integers too, where they are doubled.
    if (pattern.kind == PatternKind::Product && term.inverted && term.kind == PatternKind::Number &&
        (std::fabs(term.literal.real()) <= 1 || std::ranges::count_if(pattern.parts, is_number) > 1))
      refuse(pattern);
    Pattern joined{.kind = PatternKind::Op, .span = pattern.span};
    joined.op = ops[!whole ? 2 : term.inverted ? 1 : 0];
    if (whole) joined.parts.push_back(std::move(*whole));
    joined.parts.push_back(term);
    whole = whole || term.inverted ? joined : term;
  }
  whole->inverted = pattern.inverted;
  return *whole;
}

}  // namespace rewrite::proof
