#include "patterns/check/proof/open_rule.hpp"

#include <set>

#include <range/v3/view/reverse.hpp>

#include "ir/order.hpp"
#include "ir/support/words.hpp"
#include "patterns/check/proof/plain_pattern.hpp"
#include "patterns/check/proof/terms.hpp"
#include "patterns/engine/interpreter.hpp"
#include "patterns/engine/terms.hpp"

namespace rewrite::proof {
namespace {

/// A built-in is a plain function, so this is how it finds the rule that is being applied.
thread_local OpenRule* applied_rule = nullptr;

bool compares(const Builtin& builtin) { return is_among(builtin.name, {"==", "!=", "in", "all_equal", "index_of"}); }

bool is_analysis(const Expr& expr) { return expr.function != nullptr && !expr.function->cases.empty(); }

/// Whether its answer may depend on more than the types of tensors.
bool looks_around(const Builtin& builtin) {
  const auto is_tensor = [](const Param& param) { return param.type.base == AttrType::Base::Tensor; };
  return !builtin.sees_only_types && std::ranges::any_of(builtin.params, is_tensor);
}

/// Through the functions that it calls, too, unless `seen` is null.
template <typename Predicate>
bool any_expression(const Expr& expr, std::set<const Function*>* seen, const Predicate& holds) {
  const auto in_expr = [&](const Expr& each) { return any_expression(each, seen, holds); };
  const auto in_clause = [&](const Clause& clause) { return in_expr(clause.value); };
  if (holds(expr) || std::ranges::any_of(expr.items, in_expr) || std::ranges::any_of(expr.clauses, in_clause))
    return true;
  return seen != nullptr && expr.function != nullptr && expr.op == nullptr && seen->insert(expr.function).second &&
         (std::ranges::any_of(expr.function->clauses, in_clause) || in_expr(expr.function->result));
}

bool looks_past_pattern(const Expr& expr) {
  std::set<const Function*> seen;
  return any_expression(expr, &seen, [](const Expr& each) {
    return !each.patterns.empty() || is_analysis(each) || (each.builtin != nullptr && looks_around(*each.builtin));
  });
}

using Slots = std::set<std::uint32_t>;

void add_variables(const Pattern& pattern, Pattern::Kind kind, Slots& slots) {
  if (pattern.kind == kind) slots.insert(pattern.slot);
  for (const Pattern& part : pattern.parts) add_variables(part, kind, slots);
}

/// Adds the variables that an expression binds if `kind` is `Bind`, and those that it reads if it is `Same`.
Slots variables_of(const Expr& expr, Pattern::Kind kind, Slots slots = {}) {
  any_expression(expr, nullptr, [&](const Expr& each) {
    if (kind == Pattern::Kind::Same && each.kind == Expr::Kind::Variable) slots.insert(each.slot);
    for (const Pattern& pattern : each.patterns) add_variables(pattern, kind, slots);
    return false;
  });
  return slots;
}

Slots bound_by(const Clause& clause) {
  Slots slots = variables_of(clause.value, Pattern::Kind::Bind);
  for (const Binding& name : clause.names) slots.insert(name.slot);
  return slots;
}

bool overlap(const Slots& a, const Slots& b) {
  return std::ranges::any_of(a, [&](std::uint32_t slot) { return b.contains(slot); });
}

void append_conjuncts(const Clause& clause, std::vector<Clause>& clauses) {
  if (clause.kind != Clause::Kind::If || clause.value.kind != Expr::Kind::And) return clauses.push_back(clause);
  for (const Expr& side : clause.value.items) append_conjuncts({clause.kind, {}, side}, clauses);
}

/// Drops the guards that look past the pattern, with what only they need. Returns whether there were any.
bool drop_guards(Function& function) {
  std::vector<Clause> clauses;
  for (const Clause& clause : std::exchange(function.clauses, {})) append_conjuncts(clause, clauses);
  Slots needed = variables_of(function.result, Pattern::Kind::Same);
  for (const Clause& clause : ranges::views::reverse(clauses)) {
    if (overlap(bound_by(clause), needed)) needed = variables_of(clause.value, Pattern::Kind::Same, needed);
  }
  Slots dropped;
  for (const Clause& clause : clauses) {
    const bool is_doubtful =
        looks_past_pattern(clause.value) || overlap(variables_of(clause.value, Pattern::Kind::Same), dropped);
    if (is_doubtful && !overlap(bound_by(clause), needed)) {
      dropped.merge(bound_by(clause));
    } else {
      function.clauses.push_back(clause);
    }
  }
  return function.clauses.size() < clauses.size();
}

/// Whether one graph may match it in ways that differ by more than the order of commutative operands.
bool is_ambiguous(const Pattern& pattern) {
  std::set<const OpDef*> ops;
  const auto is_distinct = [&](const Pattern& side) {
    return side.kind == Pattern::Kind::Op && ops.insert(side.op).second;
  };
  return (pattern.kind == Pattern::Kind::Either && !std::ranges::all_of(pattern.parts, is_distinct)) ||
         !ops_opened_by(pattern.kind).empty() || std::ranges::any_of(pattern.parts, is_ambiguous);
}

bool depends_on_input(const Graph& graph, ValueId value, ValueId apart_from = {}) {
  bool found = false;
  (void)cone_of(graph, {&value, 1}, [&](ValueId each) {
    found = found || (each != apart_from && graph.is_input(each));
    return found || each == apart_from;
  });
  return found;
}

/// Whether two of the tensors might be one in another graph.
bool may_coincide(const Graph& graph, Arguments arguments) {
  std::vector<ValueId> seen;
  bool found = false;
  for (const Attr& argument : arguments) {
    (void)argument.map_values([&](ValueId value) {
      for (const ValueId other : seen) found = found || (other != value && graph.type(other) == graph.type(value));
      seen.push_back(value);
      return value;
    });
  }
  return found;
}

}  // namespace

bool needs_constants(const Function& definition) {
  const auto calls = [&](std::string_view name) {
    std::set<const Function*> seen;
    return any_expression({.function = &definition}, &seen,
                          [&](const Expr& each) { return each.builtin != nullptr && each.builtin->name == name; });
  };
  return calls("elements") || calls("fold") || (calls("item") && !calls("is_splat"));
}

OpenRule::OpenRule(const Rule& rule, bool guesses) : guesses_(guesses), rule_(rule), slots_(rule.body.slots) {
  const auto note_number = [&](const Expr& expr) {
    const bool is_new = std::ranges::find(numbers_, expr.literal) == numbers_.end();
    if (is_new && (expr.literal.is_int() || expr.literal.is_float())) numbers_.push_back(expr.literal);
    return false;
  };
  for (const Clause& clause : rule.body.clauses) any_expression(clause.value, nullptr, note_number);
  any_expression(rule.body.result, nullptr, note_number);
  const Pattern whole = without_names(rule.pattern, slots_);
  has_terms_ = has_part(whole, {Pattern::Kind::Sum, Pattern::Kind::Product});
  plain_pattern_ = without_terms(whole);
  open(rule_.pattern);
  open(rule_.body);
  // In another graph the first way to match may fail, so any may be passed over.
  if (is_ambiguous(whole)) rule_.body.clauses.push_back({Clause::Kind::If, {}, intercepted({}, {})});
}

/// Instances are built to be what `const` and `only` ask for, and are the same without them.
void OpenRule::open(Pattern& pattern) {
  while (pattern.kind == Pattern::Kind::Constant || pattern.kind == Pattern::Kind::Only) {
    Pattern inner = pattern.parts.empty() ? Pattern() : std::move(pattern.parts.front());
    inner.inverted = pattern.inverted;
    pattern = std::move(inner);
  }
  if (pattern.named != nullptr) pattern.named = opened(*pattern.named);
  for (Pattern& part : pattern.parts) open(part);
}

void OpenRule::open(Function& function) {
  if (function.pattern) {
    open(*function.pattern);
    for (Clause& clause : function.clauses)
      clause.kind == Clause::Kind::If ? open_condition(clause.value) : open(clause.value);
    return;
  }
  if (guesses_ && drop_guards(function)) has_guesses_ = true;
  for (Clause& clause : function.clauses) open(clause.value);
  open(function.result);
}

const Function* OpenRule::opened(const Function& function) {
  const auto [entry, is_new] = functions_.emplace(&function, function);
  if (is_new) open(entry->second);
  return &entry->second;
}

Expr OpenRule::intercepted(const Expr& original, std::vector<Expr> arguments) {
  static const Builtin interceptor{{"intercept", "", intercept}, Builtin::Walks::Nothing};
  originals_.push_back(original);
  arguments.push_back({.literal = originals_.size() - 1});
  return {.kind = Expr::Kind::Call,
          .span = original.span,
          .label = original.label,
          .items = std::move(arguments),
          .builtin = &interceptor};
}

void OpenRule::open_condition(Expr& condition) {
  if (!guesses_ || !looks_past_pattern(condition)) return open(condition);
  if (condition.kind == Expr::Kind::And || condition.kind == Expr::Kind::Or) {
    for (Expr& side : condition.items) open_condition(side);
    return;
  }
  if (!variables_of(condition, Pattern::Kind::Bind).empty()) return open(condition);
  has_guesses_ = true;
  // A function gives one answer for the same arguments.
  const auto is_plain = [](const Expr& item) { return item.kind == Expr::Kind::Variable; };
  const bool is_call = condition.function != nullptr && std::ranges::all_of(condition.items, is_plain);
  condition = is_call ? intercepted({.function = condition.function}, condition.items) : intercepted({}, {});
}

void OpenRule::open(Expr& expr) {
  if (expr.kind == Expr::Kind::Every || is_analysis(expr)) {
    expr = intercepted({.kind = Expr::Kind::Every, .span = expr.span, .label = expr.label}, {});
    return;
  }
  for (Expr& item : expr.items)
    expr.kind == Expr::Kind::Conditional && &item == expr.items.data() ? open_condition(item) : open(item);
  for (Clause& clause : expr.clauses)
    clause.kind == Clause::Kind::If ? open_condition(clause.value) : open(clause.value);
  if (expr.function != nullptr && expr.op == nullptr) expr.function = opened(*expr.function);
  if (expr.kind == Expr::Kind::Is || expr.kind == Expr::Kind::With) {
    Expr asked{.kind = expr.kind};
    std::uint32_t slots = 0;
    for (const Pattern& pattern : expr.patterns) asked.patterns.push_back(without_names(pattern, slots));
    for (Pattern& pattern : expr.patterns) open(pattern);
    expr.items.front() = intercepted(asked, {expr.items.front()});
  }
  if (expr.builtin == nullptr || expr.op != nullptr) return;
  if (is_among(expr.builtin->name, {"has", "setting"}) && expr.items.front().kind != Expr::Kind::Literal)
    throw Unproved{"it computes the name of a feature"};
  if (looks_around(*expr.builtin) || compares(*expr.builtin)) expr = intercepted(expr, expr.items);
}

std::optional<Attr> OpenRule::apply(Graph& graph, NodeId root, const Setting& setting, std::int64_t& steps) {
  applied_rule = this;
  setting_ = &setting;
  guessed_.clear();
  Interpreter interpreter({graph, setting.target});
  std::optional<Attr> replacement = interpreter.apply(rule_, root, nullptr);
  steps = interpreter.steps();
  return replacement;
}

Attr OpenRule::intercept(Builder& builder, Arguments arguments) {
  const Expr& original = applied_rule->originals_[arguments.back().integer()];
  return applied_rule->answer(original, builder, arguments.first(arguments.size() - 1));
}

Attr OpenRule::answer(const Expr& original, Builder& builder, Arguments arguments) {
  if (original.builtin != nullptr) return answer_builtin(*original.builtin, builder, arguments);
  switch (original.kind) {
    case Expr::Kind::Every: throw Unproved{fmt::format("it looks past its pattern with `{}`", original.span.text())};
    case Expr::Kind::Is: look_into(builder.graph, original.patterns.front(), arguments.front()); break;
    case Expr::Kind::With: require_known_op(builder.graph, arguments.front().value()); break;
    default: return guess(original.function, arguments);
  }
  return arguments.front();
}

void OpenRule::require_known_op(const Graph& graph, ValueId value) const {
  const auto is_among_ops = [&](Pattern::Kind kind) {
    return has_terms_ && std::ranges::count(ops_opened_by(kind), &graph.op(graph.producer(value))) > 0;
  };
  if (graph.is_input(value) || is_among_ops(Pattern::Kind::Sum) || is_among_ops(Pattern::Kind::Product))
    throw Unproved{"it looks past its pattern, at how a value is made"};
}

Attr OpenRule::answer_builtin(const Builtin& builtin, Builder& builder, Arguments arguments) {
  const Graph& graph = builder.graph;
  const std::string_view name = builtin.name;
  if (compares(builtin)) {
    if (!may_coincide(graph, arguments)) return builtin.call(builder, arguments);
    if (name == "index_of") throw Unproved{"it asks which tensors are the same"};
    return guess(&builtin, arguments);
  }
  if (is_among(name, {"expand", "operands", "with_operands"})) {
    require_known_op(graph, arguments.front().value());
    return builtin.call(builder, arguments);
  }
  const bool reads_values = is_among(name, {"item", "elements", "fold"});
  if (reads_values || is_among(name, {"is_constant", "is_static", "is_splat"})) {
    if (!depends_on_input(graph, arguments.front().value())) return builtin.call(builder, arguments);
    if (reads_values) throw Unproved{"it reads the values of a constant"};
  }
  if (name == "substitute" && !depends_on_input(graph, arguments[0].value(), arguments[1].value()))
    return builtin.call(builder, arguments);
  if (!builtin.stated_result.is(AttrType::Base::Bool))
    throw Unproved{fmt::format("it looks past its pattern with `{}`", name)};
  return guess(&builtin, arguments);
}

bool OpenRule::guess(const void* question, Arguments arguments) {
  for (const Guess& earlier : guessed_) {
    if (question != nullptr && earlier.question == question && std::ranges::equal(earlier.arguments, arguments))
      return earlier.answer;
  }
  return guessed_.emplace_back(Guess{question, {arguments.begin(), arguments.end()}, setting_->choices.either()})
      .answer;
}

/// Makes sure that the space has instances for each outcome of the match.
void OpenRule::look_into(const Graph& graph, const Pattern& pattern, const Attr& value) const {
  using Kind = Pattern::Kind;
  if (!value.holds_values() || pattern.kind == Kind::Wildcard || pattern.kind == Kind::Literal) return;
  if (pattern.kind == Kind::Bind || pattern.kind == Kind::List || pattern.kind == Kind::Either) {
    for (const Pattern& part : pattern.parts) {
      for (const Attr& item : pattern.kind == Kind::List && value.is_list() ? value.list() : std::vector{value})
        look_into(graph, part, item);
    }
    return;
  }
  if (pattern.kind != Kind::Op) throw Unproved{fmt::format("it looks past its pattern with `{}`", pattern.span.text())};
  if (!value.is_value()) return;
  const auto free = std::ranges::find(setting_->free, value.value(), &FreeTensor::value);
  if (free != setting_->free.end()) {
    const auto asked = setting_->producers.find(free->site);
    if (asked == setting_->producers.end() || std::ranges::count(asked->second, pattern.op) == 0)
      throw NewProducer{free->site, pattern.op};
  } else {
    require_known_op(graph, value.value());
  }
  const NodeId node = graph.producer(value.value());
  for (std::size_t i = 0; &graph.op(node) == pattern.op && i < pattern.parts.size(); ++i) {
    look_into(graph, pattern.parts[i], graph.argument(node, i));
    if (i < 2 && pattern.op->has(Trait::Commutative)) look_into(graph, pattern.parts[i], graph.argument(node, 1 - i));
  }
}

}  // namespace rewrite::proof
