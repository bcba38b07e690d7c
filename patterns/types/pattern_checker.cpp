// The part of `BodyChecker` that checks patterns.
#include <utility>

#include <range/v3/view/drop.hpp>
#include <range/v3/view/zip.hpp>

#include "patterns/types/body_checker.hpp"
#include "patterns/types/static_types.hpp"

namespace rewrite {
namespace {

constexpr AttrType kTensorType{AttrType::Base::Tensor};
/// Each commutative op doubles the operand orders to try.
constexpr std::uint32_t kMostOrders = 256;

}  // namespace

std::uint32_t BodyChecker::check_whole_pattern(Pattern& pattern, AttrType type) {
  orders_ = 1;
  check(pattern, type);
  return orders_;
}

void BodyChecker::check_named_pattern() {
  bind("result", kTensorType);
  check(function_.pattern.value(), kTensorType);
  for (Clause& clause : function_.clauses) check(clause);
  for (Param& param : function_.params) {
    const Variable* variable = find(param.name);
    if (variable == nullptr) throw error("nothing in `{}` gives `{}` a value", function_.name, param.name);
    function_.param_slots.push_back(variable->slot);
    param.type = variable->type;
  }
  function_.slots = slots_;
}

void BodyChecker::check(Pattern& pattern, AttrType type) {
  using enum Pattern::Kind;
  using Base = AttrType::Base;
  const auto require = [&](AttrType matched) { require_fit(matched, type, pattern.span, "what is matched here"); };
  switch (pattern.kind) {
    case Wildcard:
    case Same:
    case Number:
    case Named: return;
    case Literal:
      if (version_ == 1 || !pattern.literal.is_number() || !may_fit(type, kTensorType))
        return require(type_of_literal(pattern.literal));
      pattern.kind = Number;
      return;
    case Bind: return check_variable(pattern, type);
    case List: require(AttrType().list()); return check_parts(pattern, type.item());
    case Only: note_look_around(pattern.span); [[fallthrough]];
    case Constant:
    case Through: require(kTensorType); return check_parts(pattern, kTensorType);
    case Scalar: require({Base::Operand}); return check_parts(pattern, {Base::Number});
    case Sum:
    case Product:
      require(kTensorType);
      if (std::ranges::count(pattern.parts, Scalar, &Pattern::kind) > 1)
        throw error("all numbers here count as one, so one `scalar` takes them").at(pattern.span);
      check_parts(pattern, kTensorType);
      pattern.depth += static_cast<int>(pattern.parts.size());
      return;
    case Each: {
      require(AttrType().list());
      const std::size_t outer = scope_.size();
      check_parts(pattern, type.item());
      return make_lists(pattern, outer);
    }
    case Either: return check_either(pattern, type);
    case Every: return check_every(pattern);
    case Roots: return check_roots(pattern);
    case Op: require(kTensorType); return check_call_pattern(pattern);
  }
}

void BodyChecker::check_parts(Pattern& pattern, AttrType type) {
  for (Pattern& part : pattern.parts) {
    check(part, type);
    pattern.depth = std::max(pattern.depth, part.depth);
  }
}

void BodyChecker::check_variable(Pattern& pattern, AttrType type) {
  check_parts(pattern, type);
  if (const Variable* bound = find(pattern.name)) {
    pattern.kind = Pattern::Kind::Same;
    pattern.slot = bound->slot;
    function_.reads_result |= bound->slot == 0;
  } else if (const auto twin = std::ranges::find(of_other_sides_, pattern.name, &Variable::name);
             twin != of_other_sides_.end()) {
    pattern.slot = scope_.emplace_back(Variable{pattern.name, twin->slot, type}).slot;
  } else {
    pattern.slot = bind(pattern.name, type);
  }
}

void BodyChecker::check_call_pattern(Pattern& pattern) {
  if (Function* named = outer_.named_pattern(pattern)) {
    outer_.check(*named);
    note_look_around(named->looks_around);
    if (pattern.result) throw error("a named pattern matches one value").at(pattern.span);
    pattern.kind = Pattern::Kind::Named;
    pattern.named = named;
  } else {
    pattern.op = &outer_.op_of(pattern);
    outer_.check(*pattern.op);
    pattern.commutes = pattern.op->has(Trait::Commutative) && pattern.op->params.size() >= 2;
  }
  const std::vector<Param>& params = pattern.op != nullptr ? pattern.op->params : pattern.named->params;
  order_arguments(pattern.parts, pattern.op != nullptr ? pattern.op->name : pattern.name, params, pattern.span,
                  pattern.open, [&](const Attr& value) {
                    return Pattern{.kind = Pattern::Kind::Literal, .span = pattern.span, .literal = value};
                  });
  if (pattern.commutes && version_ == 1) {
    pattern.swap_bit = std::exchange(orders_, 2 * orders_);
    if (orders_ > kMostOrders) throw error("a pattern may hold at most 8 commutative ops").at(pattern.span);
  }
  for (auto&& [part, param] : ranges::views::zip(pattern.parts, params)) {
    check(part, param.type);
    pattern.depth = std::max(pattern.depth, part.depth);
  }
  pattern.depth += pattern.op != nullptr ? 1 : pattern.named->pattern.value().depth;
  if (pattern.depth > kMaxNesting) throw error("this nests deeper than the limit of {}", kMaxNesting).at(pattern.span);
}

void BodyChecker::check_either(Pattern& pattern, AttrType type) {
  const std::size_t outer = scope_.size();
  const std::size_t outer_sides = of_other_sides_.size();
  std::vector<Variable> of_any;
  for (Pattern& side : pattern.parts) {
    check(side, type);
    pattern.depth = std::max(pattern.depth, side.depth);
    for (const Variable& variable : scope_ | ranges::views::drop(outer)) {
      if (const auto twin = std::ranges::find(of_any, variable.name, &Variable::name); twin != of_any.end()) {
        twin->type = joined(twin->type, variable.type);
      } else {
        of_any.push_back(of_other_sides_.emplace_back(variable));
      }
    }
    scope_.resize(outer);
  }
  of_other_sides_.resize(outer_sides);
  for (const Variable& variable : of_any) pattern.bound.push_back(scope_.emplace_back(variable).slot);
}

/// Of the variables from `outer` on, which `pattern` has just bound, but for those that it shares.
void BodyChecker::make_lists(Pattern& pattern, std::size_t outer) {
  for (Variable& variable : scope_ | ranges::views::drop(outer)) {
    if (std::ranges::count(pattern.parts | ranges::views::drop(1), variable.name, &Pattern::name) > 0) continue;
    variable.type = variable.type.list();
    pattern.bound.push_back(variable.slot);
  }
}

/// The first of the variables before `outer` that the pattern names, and that may be a tensor.
std::optional<std::uint32_t> BodyChecker::known_tensor_in(const Pattern& pattern, std::size_t outer) const {
  if (pattern.kind == Pattern::Kind::Same) {
    for (const Variable& variable : std::span(scope_).first(outer)) {
      if (variable.slot == pattern.slot && may_fit(variable.type, kTensorType)) return pattern.slot;
    }
  }
  for (const Pattern& part : pattern.parts) {
    if (const std::optional<std::uint32_t> found = known_tensor_in(part, outer)) return found;
  }
  return std::nullopt;
}

void BodyChecker::check_every(Pattern& pattern) {
  note_look_around(pattern.span);
  const std::size_t outer = scope_.size();
  Pattern& member = pattern.parts.front();
  check(member, kTensorType);
  pattern.depth = member.depth;
  for (Pattern& shared : pattern.parts | ranges::views::drop(1)) {
    const Variable* variable = find(shared.name);
    if (variable == nullptr) throw error("the pattern has no `{}`", shared.name).at(shared.span);
    shared.slot = variable->slot;
    if (&shared == &pattern.parts[1]) require_fit(variable->type, kTensorType, shared.span, "what is shared first");
  }
  const std::optional<std::uint32_t> anchor =
      pattern.parts.size() > 1 ? pattern.parts[1].slot : known_tensor_in(member, outer);
  if (!anchor) throw error("`every` needs a known tensor in its pattern, to look among its readers").at(pattern.span);
  pattern.anchor = *anchor;
  make_lists(pattern, outer);
}

void BodyChecker::check_roots(Pattern& pattern) {
  for (Pattern& root : pattern.parts) {
    const std::size_t outer = scope_.size();
    check(root, kTensorType);
    pattern.depth = std::max(pattern.depth, root.depth);
    if (&root == &pattern.parts.front()) continue;
    const std::optional<std::uint32_t> anchor = known_tensor_in(root, outer);
    if (!anchor) throw error("this root shares no tensor with those before it").at(root.span);
    root.anchor = *anchor;
  }
}

}  // namespace rewrite
