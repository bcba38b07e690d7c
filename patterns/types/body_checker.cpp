// Checks the patterns and expressions inside one function or rule.
#include <algorithm>
#include <utility>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/drop.hpp>
#include <range/v3/view/transform.hpp>
#include <range/v3/view/zip.hpp>

#include "patterns/types/static_types.hpp"
#include "patterns/types/type_checker.hpp"

namespace rewrite {
namespace {

using Base = AttrType::Base;

constexpr AttrType kNone{Base::Any, 0, true};
/// Each commutative op doubles the operand orders to try.
constexpr std::uint32_t kMostOrders = 256;
/// Checking a call checks its callee, so this bounds the stack for calls and the expressions between them.
constexpr int kMostDepth = 5 * kMaxNesting;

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

/// Puts the arguments of a call or a pattern in the order of the parameters; `absent(i)` stands in for one left out.
template <typename Node, typename Absent>
void order_arguments(std::vector<Node>& given, std::string_view callee, const std::vector<Param>& params, Span span,
                     bool open, const Absent& absent) {
  if (given.size() == params.size() && std::ranges::all_of(given, [](const Node& n) { return n.label.empty(); })) {
    return;
  }
  ArgumentBinder binder(callee, params);
  std::vector<Node> ordered(params.size());
  Span blamed = span;
  try {
    for (Node& argument : given) {
      blamed = argument.span;
      const std::size_t param = binder.next(argument.label);
      ordered[param] = std::move(argument);
    }
    blamed = span;
    for (std::size_t i = 0; i < params.size(); ++i) {
      if (!open && !binder.is_given(i)) ordered[i] = absent(*params[i].default_value);
    }
  } catch (const Error& failure) {
    throw failure.at(blamed);
  }
  given = std::move(ordered);
}

}  // namespace

/// Gives each variable a slot as it goes.
class BodyChecker {
 public:
  explicit BodyChecker(TypeChecker& outer) : outer_(outer) {}

  std::uint32_t bind(std::string_view name, AttrType type) {
    scope_.push_back({name, slots_, type});
    return slots_++;
  }

  /// Returns the number of operand orders to try.
  std::uint32_t check_whole_pattern(Pattern& pattern, AttrType type) {
    orders_ = 1;
    check(pattern, type);
    return orders_;
  }

  AttrType check_body(Function& function) {
    for (Clause& clause : function.clauses) check(clause);
    const AttrType type = check(function.result);
    function.slots = slots_;
    return type;
  }

  const OpDef& resolve_op(Pattern& pattern) {
    pattern.op = &outer_.ops_.named_at(pattern.name, pattern.span);
    outer_.check(*pattern.op);
    return *pattern.op;
  }

 private:
  struct Variable {
    std::string_view name;
    std::uint32_t slot;
    AttrType type;
  };

  [[nodiscard]] const Variable* find(std::string_view name) const {
    const auto found = std::ranges::find(scope_.rbegin(), scope_.rend(), name, &Variable::name);
    return found == scope_.rend() ? nullptr : &*found;
  }

  void check(Pattern& pattern, AttrType type) {
    using Kind = Pattern::Kind;
    const auto require = [&](AttrType matched) { require_fit(matched, type, pattern.span, "what is matched here"); };
    switch (pattern.kind) {
      case Kind::Wildcard:
      case Kind::Same: return;
      case Kind::Literal: return require(type_of_literal(pattern.literal));
      case Kind::Bind:
        for (Pattern& part : pattern.parts) check(part, type);
        if (const Variable* bound = find(pattern.name)) {
          pattern.kind = Kind::Same;
          pattern.slot = bound->slot;
        } else {
          pattern.slot = bind(pattern.name, type);
        }
        return;
      case Kind::List:
        require(AttrType().list());
        for (Pattern& part : pattern.parts) check(part, type.item());
        return;
      case Kind::Constant:
      case Kind::Only: require({Base::Tensor}); return check(pattern.parts.front(), {Base::Tensor});
      case Kind::Each: {
        require(AttrType().list());
        const std::size_t outer = scope_.size();
        pattern.slot = slots_;
        check(pattern.parts.front(), type.item());
        pattern.slot_end = slots_;
        for (Variable& variable : scope_ | ranges::views::drop(outer)) variable.type = variable.type.list();
        return;
      }
      case Kind::Op: require({Base::Tensor}); return check_op_pattern(pattern);
    }
  }

  void check_op_pattern(Pattern& pattern) {
    const OpDef& op = resolve_op(pattern);
    order_arguments(pattern.parts, op.name, op.params, pattern.span, pattern.open, [&](const Attr& value) {
      return Pattern{.kind = Pattern::Kind::Literal, .span = pattern.span, .literal = value};
    });
    if (op.has(Trait::Commutative) && op.params.size() >= 2) {
      pattern.swap_bit = std::exchange(orders_, 2 * orders_);
      if (orders_ > kMostOrders) throw error("a pattern may hold at most 8 commutative ops").at(pattern.span);
    }
    for (auto&& [part, param] : ranges::views::zip(pattern.parts, op.params)) check(part, param.type);
  }

  void check(Clause& clause) {
    if (clause.kind == Clause::Kind::If) return check_condition(clause.value);
    AttrType type = check(clause.value);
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
  void check_condition(Expr& expr) {
    if (expr.kind == Expr::Kind::And) {
      for (Expr& side : expr.items) check_condition(side);
    } else if (expr.kind == Expr::Kind::Is) {
      expr.slot = check_whole_pattern(expr.patterns.front(), check(expr.items.front()));
    } else {
      require_fit(check(expr), {Base::Bool}, expr.span, "a condition");
    }
  }

  AttrType check(Expr& expr) {
    const Depth depth(outer_.depth_, expr.span);
    const std::size_t outer = scope_.size();
    const AttrType type = check_in_scope(expr);
    scope_.resize(outer);
    return type;
  }

  AttrType check_in_scope(Expr& expr) {
    using Kind = Expr::Kind;
    switch (expr.kind) {
      case Kind::Literal:
        // A parameter hides the literal of its name: PyTorch calls one `nan`.
        if (!expr.literal.is_float() || find(expr.span.text()) == nullptr) return type_of_literal(expr.literal);
        expr.name = expr.span.text();
        [[fallthrough]];
      case Kind::Name:
      case Kind::Variable: return check_name(expr);
      case Kind::Call: return check_call(expr);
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

  AttrType check_list(Expr& expr) {
    std::optional<AttrType> item;
    for (Expr& each : expr.items) {
      const AttrType type = check(each);
      if (type != kNone) item = item ? joined(*item, type) : type;
    }
    if (std::ranges::all_of(expr.items, [](const Expr& each) { return each.kind == Expr::Kind::Literal; })) {
      auto literals = expr.items | ranges::views::transform(&Expr::literal) | ranges::to_vector;
      expr = {.span = expr.span, .literal = std::move(literals)};
    }
    return item.value_or(AttrType()).list();
  }

  /// Turns `x.f(rest)` into `f(x, rest)`.
  static void make_receiver_an_argument(Expr& expr, std::size_t dot) {
    expr.items.insert(expr.items.begin(),
                      Expr{.kind = Expr::Kind::Name, .span = expr.span, .name = expr.name.substr(0, dot)});
    expr.kind = Expr::Kind::Call;
    expr.name.remove_prefix(dot + 1);
  }

  AttrType check_name(Expr& expr) {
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
    return variable->type;
  }

  void resolve_callee(Expr& expr) {
    if (const auto found = outer_.functions_.find(expr.name); found != outer_.functions_.end()) {
      expr.function = found->second;
      return outer_.check(*found->second);
    }
    expr.builtin = find_builtin(expr.name);
    expr.op = outer_.ops_.find(expr.name);
    if (expr.op != nullptr) {
      outer_.check(*expr.op);
      if (const auto found = outer_.definitions_.find(expr.op); found != outer_.definitions_.end())
        expr.function = found->second.function;
    } else if (expr.builtin == nullptr) {
      if (const std::size_t dot = expr.name.find('.');
          dot != std::string_view::npos && find(expr.name.substr(0, dot)) != nullptr) {
        make_receiver_an_argument(expr, expr.name.rfind('.'));
        return resolve_callee(expr);
      }
      std::vector<std::string_view> names = outer_.ops_.names();
      for (const std::string_view name : builtin_names()) names.push_back(name);
      for (const auto& function : outer_.functions_) names.push_back(function.first);
      std::ranges::sort(names);
      throw error("there is no op or function `{}`", expr.name).at(expr.span).with_help(did_you_mean(expr.name, names));
    }
  }

  AttrType check_call(Expr& expr) {
    resolve_callee(expr);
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

  TypeChecker& outer_;
  std::vector<Variable> scope_;
  std::uint32_t slots_ = 0;
  std::uint32_t orders_ = 1;
};

AttrType TypeChecker::check_body(Function& function) {
  BodyChecker checker(*this);
  for (const Param& param : function.params) checker.bind(param.name, param.type);
  return checker.check_body(function);
}

AttrType TypeChecker::check_pattern_and_body(Rule& rule, AttrType result) {
  BodyChecker checker(*this);
  checker.bind("result", result);
  rule.orders = checker.check_whole_pattern(rule.pattern, {});
  return checker.check_body(rule.body);
}

}  // namespace rewrite
