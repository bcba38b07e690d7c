#include "patterns/types/body_checker.hpp"

#include <algorithm>
#include <utility>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/transform.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/support/words.hpp"
#include "patterns/types/static_types.hpp"

namespace rewrite {
namespace {

using Base = AttrType::Base;

constexpr AttrType kNone{Base::Any, 0, true};
/// Checking a call checks its callee, so this bounds the stack for calls and the expressions between them.
constexpr int kMostDepth = 5 * kMaxNesting;

/// `none` and `miss(...)` say nothing about the type of the other side.
AttrType joined_sides(const Expr& a, AttrType a_type, const Expr& b, AttrType b_type) {
  const auto is_silent = [](const Expr& side) {
    return side.kind == Expr::Kind::Literal ? side.literal.is_none() : side.builtin != nullptr && side.name == "miss";
  };
  return is_silent(a) ? b_type : is_silent(b) ? a_type : joined(a_type, b_type);
}

class Depth {
 public:
  Depth(int& depth, Span span) : depth_(depth) {
    if (depth == kMostDepth) throw error("calls nest deeper than the limit").at(span);
    ++depth_;
  }
  Depth(const Depth&) = delete;
  Depth& operator=(const Depth&) = delete;
  ~Depth() { --depth_; }

 private:
  int& depth_;
};

/// Turns `x.f(rest)` into `f(x, rest)`.
void make_receiver_an_argument(Expr& expr, std::size_t dot) {
  expr.items.insert(expr.items.begin(),
                    Expr{.kind = Expr::Kind::Name, .span = expr.span, .name = expr.name.substr(0, dot)});
  expr.kind = Expr::Kind::Call;
  expr.name.remove_prefix(dot + 1);
}

}  // namespace

AttrType type_of_literal(const Attr& literal) {
  switch (literal.kind()) {
    case Attr::Kind::None: return kNone;
    case Attr::Kind::Bool: return {Base::Bool};
    case Attr::Kind::Int: return {Base::Int};
    case Attr::Kind::Float: return {Base::Float};
    case Attr::Kind::DType: return {Base::DType};
    case Attr::Kind::String: return {Base::String};
    default: return {};
  }
}

std::uint32_t BodyChecker::bind(std::string_view name, AttrType type) {
  scope_.push_back({name, slots_, type});
  return slots_++;
}

AttrType BodyChecker::check_body() {
  if (function_.pattern) check(*function_.pattern, {Base::Tensor});
  for (Clause& clause : function_.clauses) check(clause);
  const AttrType type = check(function_.result);
  function_.slots = slots_;
  return type;
}

const BodyChecker::Variable* BodyChecker::find(std::string_view name) const {
  const auto found = std::ranges::find(scope_.rbegin(), scope_.rend(), name, &Variable::name);
  return found == scope_.rend() ? nullptr : &*found;
}

void BodyChecker::note_look_around(std::optional<Span> place) {
  if (!function_.looks_around) function_.looks_around = place;
}

void BodyChecker::check(Clause& clause) {
  if (clause.kind == Clause::Kind::If) return check_condition(clause.value);
  // What an `every` binds stays in scope.
  AttrType type = clause.value.kind == Expr::Kind::Every ? check_in_scope(clause.value) : check(clause.value);
  const auto unpack = [&](std::string_view what) {
    require_fit(type, AttrType().list(), clause.value.span, what);
    type = type.item();
  };
  if (clause.kind == Clause::Kind::For) unpack("what a loop goes over");
  if (clause.names.size() > 1) unpack("what is unpacked");
  // What is carried may change its type from one round to the next.
  for (Binding& name : clause.names)
    name.slot = bind(name.name, clause.kind == Clause::Kind::Carry ? AttrType() : type);
}

/// What an `is` binds stays in scope, since what follows runs only if the condition held.
void BodyChecker::check_condition(Expr& expr) {
  if (expr.kind == Expr::Kind::And) {
    for (Expr& side : expr.items) check_condition(side);
  } else if (expr.kind == Expr::Kind::Is) {
    expr.slot = check_whole_pattern(expr.patterns.front(), check(expr.items.front()));
  } else {
    require_fit(check(expr), {Base::Bool}, expr.span, "a condition");
  }
}

AttrType BodyChecker::check(Expr& expr) {
  const Depth depth(outer_.depth_, expr.span);
  const std::size_t outer = scope_.size();
  const AttrType type = check_in_scope(expr);
  scope_.resize(outer);
  return type;
}

AttrType BodyChecker::check_in_scope(Expr& expr) {
  using Kind = Expr::Kind;
  switch (expr.kind) {
    case Kind::Literal:
      // A parameter hides the literal of its name: PyTorch calls one `nan`.
      if (!expr.literal.is_float() || find(expr.span.text()) == nullptr) return type_of_literal(expr.literal);
      expr.name = expr.span.text();
      [[fallthrough]];
    case Kind::Name:
    case Kind::Variable: return check_name(expr);
    case Kind::With:
    case Kind::Call: return check_call(expr);
    case Kind::Every: check(expr.patterns.front(), {}); return AttrType{Base::Tensor}.list();
    case Kind::List: return check_list(expr);
    case Kind::And:
    case Kind::Is: check_condition(expr); return {Base::Bool};
    case Kind::Or:
      for (Expr& side : expr.items) require_fit(check(side), {Base::Bool}, side.span, "a condition");
      return {Base::Bool};
    case Kind::Conditional: {
      const AttrType otherwise = check(expr.items[2]);
      check_condition(expr.items[0]);
      return joined_sides(expr.items[1], check(expr.items[1]), expr.items[2], otherwise);
    }
    case Kind::Comprehension:
    case Kind::Reduce: break;
  }
  // The carried value starts before any loop, though it is written last.
  const auto is_carry = [](const Clause& clause) { return clause.kind == Clause::Kind::Carry; };
  std::ranges::stable_partition(expr.clauses, is_carry);
  if (expr.clauses.size() > 1 && is_carry(expr.clauses[1])) {
    throw error("only one value can be carried")
        .at(expr.clauses[1].value.span)
        .with_help("carry a list: `carry a, b = [...]`");
  }
  for (Clause& clause : expr.clauses) check(clause);
  const AttrType item = check(expr.items.front());
  return expr.kind == Kind::Reduce ? item : item.list();
}

AttrType BodyChecker::check_list(Expr& expr) {
  std::optional<AttrType> item;
  for (Expr& each : expr.items) {
    const AttrType type = check(each);
    if (type != kNone) item = item ? joined(*item, type) : type;
  }
  if (std::ranges::all_of(expr.items, [](const Expr& each) { return each.kind == Expr::Kind::Literal; })) {
    auto literals = expr.items | ranges::views::transform(&Expr::literal) | ranges::to_vector;
    expr = {.span = expr.span, .label = expr.label, .literal = std::move(literals)};
  }
  return item.value_or(AttrType()).list();
}

AttrType BodyChecker::check_name(Expr& expr) {
  if (const std::size_t dot = expr.name.rfind('.'); dot != std::string_view::npos) {
    make_receiver_an_argument(expr, dot);
    return check_call(expr);
  }
  const Variable* variable = find(expr.name);
  if (variable == nullptr) {
    const auto names = scope_ | ranges::views::transform(&Variable::name) | ranges::to_vector;
    throw error("there is no variable `{}`", expr.name).at(expr.span).with_help(did_you_mean(expr.name, names));
  }
  expr.kind = Expr::Kind::Variable;
  expr.slot = variable->slot;
  function_.reads_result |= expr.slot == 0;
  return variable->type;
}

void BodyChecker::resolve_callee(Expr& expr) {
  Function* function = outer_.modules_.find(expr.name, expr.span);
  if (function != nullptr && !function->pattern) {
    expr.function = function;
    outer_.check(*function);
    return note_look_around(function->looks_around);
  }
  expr.builtin = find_builtin(expr.name);
  expr.op = outer_.ops_.find(expr.name);
  if (expr.op != nullptr) {
    outer_.check(*expr.op);
    if (const auto found = outer_.definitions_.find(expr.op); found != outer_.definitions_.end())
      expr.function = found->second.function;
  } else if (expr.builtin != nullptr) {
    if (is_among(expr.name, {"readers", "is_output", "is_used", "has_one_use", "has", "setting"}))
      note_look_around(expr.span);
  } else if (function != nullptr) {
    throw error("`{}` is a pattern", expr.name).at(expr.span).with_help(fmt::format("write `x is {}(...)`", expr.name));
  } else if (expr.name != "with") {
    if (const std::size_t dot = expr.name.find('.');
        dot != std::string_view::npos && find(expr.name.substr(0, dot)) != nullptr) {
      make_receiver_an_argument(expr, expr.name.rfind('.'));
      return resolve_callee(expr);
    }
    std::vector<std::string_view> names = outer_.ops_.names();
    for (const std::string_view name : builtin_names()) names.push_back(name);
    for (const std::string_view name : outer_.modules_.names(function_.span)) names.push_back(name);
    std::ranges::sort(names);
    const std::string way = outer_.modules_.way_to(expr.name);
    throw error("there is no op or function `{}`", expr.name)
        .at(expr.span)
        .with_help(way.empty() ? did_you_mean(expr.name, names) : way);
  }
}

AttrType BodyChecker::check_call(Expr& expr) {
  resolve_callee(expr);
  if (expr.op == nullptr && expr.function == nullptr && expr.builtin == nullptr) return check_with(expr);
  const bool asks_target = expr.op == nullptr && expr.builtin != nullptr && is_among(expr.name, {"has", "setting"});
  const std::optional<AttrType> declared = asks_target ? check_capability(expr) : std::nullopt;
  const std::vector<Param>& params = expr.op != nullptr         ? expr.op->params
                                     : expr.function != nullptr ? expr.function->params
                                                                : expr.builtin->params;
  // A default has no text of its own, so it stands where the call starts.
  const Span start{expr.span.file, expr.span.offset, 0};
  order_arguments(expr.items, expr.name, params, expr.span, false,
                  [&](const Attr& value) { return Expr{.span = start, .literal = value}; });
  const bool takes_numbers = expr.op != nullptr && expr.op->has(Trait::Pointwise);
  std::vector<AttrType> types;
  for (auto&& [argument, param] : ranges::views::zip(expr.items, params)) {
    AttrType wanted = param.type;
    if (takes_numbers && wanted.is(Base::Tensor)) wanted.base = Base::Operand;
    types.push_back(check(argument));
    if (types.back() == kNone && argument.kind == Expr::Kind::Literal && !conforms({}, wanted)) {
      throw error("`{}` of `{}` can't be none", param.name, expr.name).at(argument.span);
    }
    if (!may_fit(types.back(), wanted)) {
      require_fit(types.back(), wanted, argument.span, fmt::format("`{}` of `{}`", param.name, expr.name));
    }
  }
  if (declared) return *declared;
  if (expr.op != nullptr && expr.builtin != nullptr && !types.front().is(Base::Tensor)) {
    if (may_fit(types.front(), {Base::Tensor})) return {};
    expr.op = nullptr;
  }
  if (expr.op != nullptr) return expr.op->returns_list ? AttrType{Base::Tensor}.list() : AttrType{Base::Tensor};
  if (expr.function != nullptr) return expr.function->result_type.value_or(AttrType());
  try {
    return result_of(*expr.builtin, types);
  } catch (const Error& failure) {
    throw failure.at(expr.span);
  }
}

AttrType BodyChecker::check_with(Expr& expr) {
  if (expr.items.empty() || !expr.items.front().label.empty()) throw error("`with` follows a tensor").at(expr.span);
  expr.kind = Expr::Kind::With;
  require_fit(check(expr.items.front()), {Base::Tensor}, expr.items.front().span, "what is built again");
  for (Expr& argument : std::span(expr.items).subspan(1)) {
    if (argument.label.empty()) throw error("each argument of `with` needs its parameter's name").at(argument.span);
    // By name, since asking for all ops would read the parameters of all.
    const auto has_it = [&](std::string_view op) {
      return outer_.ops_.find(op)->find_param(argument.label).has_value();
    };
    if (std::ranges::none_of(outer_.ops_.names(), has_it))
      throw error("no op has a parameter `{}`", argument.label).at(argument.span);
    check(argument);
  }
  return {Base::Tensor};
}

/// For a call of `has` or `setting`. Gives the type of a declared setting, and supplies its default.
std::optional<AttrType> BodyChecker::check_capability(Expr& expr) {
  if (expr.items.empty() || expr.items.front().literal.kind() != Attr::Kind::String) return std::nullopt;
  const Expr name = expr.items.front();
  const Capability* declared =
      outer_.modules_.require(name.literal.string(), expr.name == "setting", name.span, outer_.ops_);
  if (declared == nullptr || !declared->type) return std::nullopt;
  if (expr.items.size() == 1)
    expr.items.push_back({.span = {name.span.file, name.span.offset, 0}, .literal = declared->default_value});
  return declared->type;
}

}  // namespace rewrite
