#include "patterns/engine/interpreter.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "ir/op_table.hpp"
#include "ir/support/words.hpp"
#include "patterns/engine/builtins.hpp"

namespace rewrite {
namespace {

using Kind = Expr::Kind;

constexpr std::int64_t kMostSteps = std::int64_t{1} << 24;
constexpr std::int64_t kItemsPerStep = 4;
/// A node takes far more time and memory than a step of arithmetic.
constexpr std::int64_t kStepsPerOp = 64;
constexpr std::int64_t kStepsPerRetry = 16;

/// Room for values without a trip to the heap, which most calls and frames fit in. Only those asked for are made.
class Slots {
 public:
  explicit Slots(std::size_t count)
      : frame_(count > kInPlace ? std::allocator<Attr>().allocate(count) : reinterpret_cast<Attr*>(room_.data()),
               count) {
    for (Attr& slot : frame_) std::construct_at(&slot);
  }
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;
  ~Slots() {
    for (Attr& slot : frame_) std::destroy_at(&slot);
    if (frame_.size() > kInPlace) std::allocator<Attr>().deallocate(frame_.data(), frame_.size());
  }

  [[nodiscard]] Frame frame() const { return frame_; }

 private:
  static constexpr std::size_t kInPlace = 12;
  alignas(Attr) std::array<std::byte, kInPlace * sizeof(Attr)> room_;
  Frame frame_;
};

void assign(const Clause& clause, Attr value, Frame frame) {
  if (clause.names.size() == 1) {
    frame[clause.names.front().slot] = std::move(value);
    return;
  }
  if (!value.is_list() || value.list().size() != clause.names.size()) {
    throw error("this doesn't unpack into {} values", clause.names.size()).at(clause.value.span);
  }
  for (std::size_t i = 0; i < clause.names.size(); ++i) frame[clause.names[i].slot] = value.list()[i];
}

/// How many items of lists a built-in read or wrote. Indexing touches only those that it gives.
std::int64_t items_touched(const Builtin& builtin, std::span<const Attr> arguments, const Attr& result) {
  if (builtin.walks == Builtin::Walks::Nothing) return 0;
  const auto size_of = [](const Attr& value) { return value.is_list() ? std::ssize(value.list()) : 0; };
  std::int64_t most = size_of(result);
  if (builtin.walks == Builtin::Walks::Result) return most;
  for (const Attr& argument : arguments)
    most = std::max(most, builtin.walks == Builtin::Walks::Nested ? argument.nested_items() : size_of(argument));
  return most;
}

void collect_variables(const Expr& expr, std::map<std::uint32_t, std::string_view>& variables) {
  if (expr.kind == Kind::Variable) variables.emplace(expr.slot, expr.name);
  for (const Expr& item : expr.items) collect_variables(item, variables);
  for (const Clause& clause : expr.clauses) collect_variables(clause.value, variables);
  for (const Clause& clause : expr.clauses) {
    for (const Binding& name : clause.names) variables.erase(name.slot);
  }
}

}  // namespace

std::string describe_variables(const Graph& graph, const Expr& expr, std::span<const Attr> frame) {
  std::map<std::uint32_t, std::string_view> variables;
  collect_variables(expr, variables);
  std::vector<std::string> items;
  for (const auto& [slot, name] : variables) {
    if (slot < frame.size()) items.push_back(fmt::format("{} = {}", name, describe(graph, frame[slot])));
  }
  return joined(items);
}

NodeId subject_of(const Graph& graph, NodeId node) {
  static const OpDef& quantize = builtin_op("quantize");
  if (&graph.op(node) != &quantize || graph.is_input(graph.operands(node).front())) return node;
  return graph.producer(graph.operands(node).front());
}

inline void Interpreter::spend(std::int64_t steps, Span span) {
  steps_ += steps;
  if (steps_ > kMostSteps) throw error("this takes more than the limit of {} steps", kMostSteps).at(span);
}

inline Attr Interpreter::evaluate(const Expr& expr, Frame frame) {
  if (expr.kind == Kind::Variable) return frame[expr.slot];
  if (expr.kind == Kind::Literal) return expr.literal;
  return expr.kind == Kind::Call ? evaluate_call(expr, frame) : evaluate_compound(expr, frame);
}

Attr Interpreter::call(const Function& function, std::span<const Attr> arguments) {
  const Slots slots(function.slots);
  std::copy_n(arguments.begin(), function.params.size(), slots.frame().begin());
  return run(function, slots.frame());
}

/// The frame has all of the function's slots, and starts with the arguments.
Attr Interpreter::run(const Function& function, Frame frame) {
  for (std::size_t i = 0; i < function.params.size(); ++i) {
    const Param& param = function.params[i];
    if (conforms(frame[i], param.type)) continue;
    std::optional<Attr> fitted = converted(frame[i], param.type);
    if (!fitted) {
      throw error("`{}` of `{}` must be {}, but is {}", param.name, function.name, to_string(param.type),
                  describe(builder_.graph, frame[i]));
    }
    frame[i] = std::move(*fitted);
  }
  int passed = 0;
  if (const Clause* guard = run_clauses(function, frame, passed))
    throw MissSignal{explain_guard(*guard, frame), guard->value.span};
  return evaluate(function.result, frame);
}

Attr Interpreter::call_definition(const Function& definition, std::span<const Attr> arguments) {
  in_definition_ = true;
  return call(definition, arguments);
}

std::optional<Attr> Interpreter::apply(const Rule& rule, NodeId node, Miss* miss) {
  Graph& graph = builder_.graph;
  if (rule.is_definition) sight_.went_outside = true;
  rule_name_ = rule.name;
  origin_ = graph.origin_id(subject_of(graph, node));
  graph.set_provenance(origin_, rule_name_);
  const Slots slots(rule.is_definition ? 0 : rule.body.slots);
  Choices choices(rule.orders);
  for (bool is_first = true; is_first || retry(choices, rule.pattern); is_first = false) {
    Miss attempt;
    depth_ = 0;  // a miss in an earlier attempt has left its calls unfinished
    try {
      if (rule.is_definition) return call_definition(rule.body, graph.arguments(node));
      if (std::optional<Attr> replacement =
              apply_once(rule, node, choices, slots.frame(), miss != nullptr ? &attempt : nullptr)) {
        return replacement;
      }
    } catch (const MissSignal& signal) {
      attempt = {attempt.progress + 1, signal.span, signal.reason, true};
    }
    if (miss != nullptr && (is_first || attempt.progress > miss->progress)) *miss = std::move(attempt);
  }
  return std::nullopt;
}

bool Interpreter::retry(Choices& choices, const Pattern& pattern) {
  if (!choices.next()) return false;
  spend(kStepsPerRetry, pattern.span);
  return true;
}

std::optional<Attr> Interpreter::apply_once(const Rule& rule, NodeId node, Choices& choices, Frame frame, Miss* miss) {
  const Graph& graph = builder_.graph;
  sight_.forget_matches();
  if (!Matcher(*this, frame, choices, miss, &sight_).matches_rule(rule.pattern, node, roots_)) return std::nullopt;
  frame[0] = !roots_.empty()           ? Attr(roots_)
             : rule.root->returns_list ? Attr(graph.results(node))
                                       : Attr(graph.result(node));
  if (!rule.body.clauses.empty() && !passes_guards(rule.body, frame, miss)) return std::nullopt;
  return evaluate(rule.body.result, frame);
}

bool Interpreter::passes_guards(const Function& function, Frame frame, Miss* miss) {
  const int depth = depth_;
  int passed = 0;
  try {
    const Clause* guard = run_clauses(function, frame, passed);
    if (guard != nullptr && miss != nullptr) {
      *miss = {miss->progress + passed + 1, guard->value.span, explain_guard(*guard, frame), !guard->reason.empty()};
    }
    return guard == nullptr;
  } catch (const Error& failure) {
    if (steps_ > kMostSteps) throw;
    if (miss != nullptr) {
      const bool is_reason = dynamic_cast<const ListTooLong*>(&failure) != nullptr;
      *miss = {miss->progress + passed + 1, function.clauses[passed].value.span, failure.message(), is_reason};
    }
  } catch (const MissSignal& signal) {
    if (miss != nullptr) *miss = {miss->progress + 1, signal.span, signal.reason, true};
  }
  depth_ = depth;
  return false;
}

Attr Interpreter::evaluate_result(const Function& function, Frame frame) { return evaluate(function.result, frame); }

const Clause* Interpreter::run_clauses(const Function& function, Frame frame, int& passed) {
  for (const Clause& clause : function.clauses) {
    if (clause.kind != Clause::Kind::If) {
      assign(clause, evaluate(clause.value, frame), frame);
    } else if (!holds(clause.value, frame)) {
      return &clause;
    }
    ++passed;
  }
  return nullptr;
}

std::string Interpreter::explain_guard(const Clause& guard, Frame frame) const {
  const std::string values = describe_variables(builder_.graph, guard.value, frame);
  const std::string reason =
      guard.reason.empty() ? fmt::format("`{}` is false", guard.value.span.text()) : guard.reason;
  return values.empty() ? reason : fmt::format("{} ({})", reason, values);
}

bool Interpreter::holds(const Expr& condition, Frame frame) {
  const Attr value = evaluate(condition, frame);
  if (!value.is_bool())
    throw error("a condition must be a bool, but this is {}", describe(builder_.graph, value)).at(condition.span);
  return value.boolean();
}

Attr Interpreter::evaluate_compound(const Expr& expr, Frame frame) {
  switch (expr.kind) {
    case Kind::And: return holds(expr.items[0], frame) && holds(expr.items[1], frame);
    case Kind::Or: return holds(expr.items[0], frame) || holds(expr.items[1], frame);
    case Kind::Conditional: return evaluate(expr.items[holds(expr.items[0], frame) ? 1 : 2], frame);
    case Kind::Comprehension:
    case Kind::Reduce: return evaluate_comprehension(expr, frame);
    case Kind::Is: {
      sight_.went_outside = true;
      const Attr value = evaluate(expr.items.front(), frame);
      Choices choices(expr.slot);
      do {
        if (Matcher(*this, frame, choices, nullptr, nullptr).matches(expr.patterns.front(), value)) return true;
      } while (retry(choices, expr.patterns.front()));
      return false;
    }
    case Kind::Every: {
      sight_.went_outside = true;
      Choices none;
      return Matcher(*this, frame, none, nullptr, nullptr).every_match(expr.patterns.front());
    }
    case Kind::With: return evaluate_with(expr, frame);
    default: break;  // a list
  }
  std::vector<Attr> items;
  items.reserve(expr.items.size());
  for (const Expr& item : expr.items) items.push_back(evaluate(item, frame));
  return items;
}

Attr Interpreter::evaluate_with(const Expr& expr, Frame frame) {
  const Graph& graph = builder_.graph;
  try {
    const ValueId value = evaluate(expr.items.front(), frame).value();
    const OpDef& op = graph.op(graph.producer(value));
    if (op.has(Trait::Pinned) || graph.constant(value) != nullptr) throw error("no op computes this");
    std::vector<Attr> arguments = graph.arguments(graph.producer(value));
    for (const Expr& changed : std::span(expr.items).subspan(1)) {
      const std::optional<std::size_t> param = op.find_param(changed.label);
      if (!param) throw error("`{}` has no parameter `{}`", op.name, changed.label).at(changed.span);
      arguments[*param] = evaluate(changed, frame);
    }
    spend(kStepsPerOp, expr.span);
    return build(op, arguments).values().at(graph.result_position(value));
  } catch (Error& failure) {
    failure = failure.at(expr.span);
    throw;
  }
}

Attr Interpreter::evaluate_call(const Expr& expr, Frame frame) {
  const std::size_t count = expr.items.size();
  // The arguments are put where a function's frame needs them.
  const Slots slots(expr.function != nullptr ? std::max<std::size_t>(count, expr.function->slots) : count);
  const Frame callee = slots.frame();
  for (std::size_t i = 0; i < count; ++i) std::construct_at(&callee[i], evaluate(expr.items[i], frame));
  try {
    return invoke(expr, callee);
  } catch (Error& failure) {
    failure = failure.at(expr.span);  // in place, to keep its type
    throw;
  } catch (MissSignal& signal) {
    if (signal.span.file == nullptr) signal.span = expr.span;
    throw;
  }
}

inline Attr Interpreter::call_builtin(const Expr& expr, std::span<const Attr> arguments) {
  const Builtin& builtin = *expr.builtin;
  if (!builtin.sees_only_types) {
    for (const Attr& argument : arguments) sight_.went_outside |= argument.holds_values();
  }
  Attr result = builtin.call(builder_, arguments);
  spend(1 + (items_touched(builtin, arguments, result) / kItemsPerStep), expr.span);
  return result;
}

inline Attr Interpreter::invoke(const Expr& expr, Frame frame) {
  const Frame arguments = frame.first(expr.items.size());
  const bool is_op = expr.op != nullptr && (expr.builtin == nullptr || arguments.front().is_value());
  if (!is_op && expr.function == nullptr) return call_builtin(expr, arguments);
  spend(is_op ? kStepsPerOp : 1, expr.span);
  if (is_op && !(in_definition_ && expr.function != nullptr && expr.op->vocabulary == Vocabulary::Framework)) {
    return build(*expr.op, arguments);
  }
  if (!expr.function->cases.empty()) return fact_of(*expr.function, arguments.front());
  // The checker bounds one chain of calls, but a function that it has already seen can head another.
  if (++depth_ > kMaxNesting) throw error("calls nest deeper than the limit of {}", kMaxNesting);
  Attr result = run(*expr.function, frame);
  --depth_;
  return result;
}

Attr Interpreter::build(const OpDef& op, Frame arguments) {
  Graph& graph = builder_.graph;
  sight_.went_outside = true;
  // A matched op that is built anew, such as a conv with new weights, is still the user's conv.
  const NodeId twin = sight_.matched(graph, op);
  if (twin) graph.set_provenance(graph.origin_id(twin), rule_name_);
  Attr result;
  if (!op.infers_types() && sight_.root()) {
    // Only the node that is being replaced can tell the types of an op without a definition.
    const NodeId node = graph.add(op, {arguments.begin(), arguments.end()}, graph.result_types(sight_.root()));
    result = Builder::as_results(op, graph.results(node));
  } else {
    result = builder_.build_consuming(op, arguments);
  }
  if (twin) graph.set_provenance(origin_, rule_name_);
  return result;
}

Attr Interpreter::evaluate_comprehension(const Expr& expr, Frame frame) {
  const Clause& first = expr.clauses.front();
  const bool carries = first.kind == Clause::Kind::Carry;
  const Attr start = carries ? evaluate(first.value, frame) : Attr();
  if (carries) assign(first, start, frame);
  std::vector<Attr> items;
  iterate(expr, carries ? 1 : 0, frame, items);
  if (expr.kind == Kind::Reduce) return items.empty() ? start : items.back();
  return items;
}

void Interpreter::iterate(const Expr& expr, std::size_t clause, Frame frame, std::vector<Attr>& items) {
  spend(1, expr.span);
  if (clause == expr.clauses.size()) {
    if (std::ssize(items) == kMaxListSize)
      throw ListTooLong(error("this list is past the limit of {} items", kMaxListSize).at(expr.span));
    items.push_back(evaluate(expr.items.front(), frame));
    if (expr.clauses.front().kind == Clause::Kind::Carry) assign(expr.clauses.front(), items.back(), frame);
    return;
  }
  const Clause& step = expr.clauses[clause];
  if (step.kind == Clause::Kind::If) {
    if (holds(step.value, frame)) iterate(expr, clause + 1, frame, items);
    return;
  }
  const Attr value = evaluate(step.value, frame);
  if (step.kind == Clause::Kind::For && !value.is_list()) {
    throw error("a loop goes over a list, but this is {}", describe(builder_.graph, value)).at(step.value.span);
  }
  for (const Attr& item : step.kind == Clause::Kind::For ? std::span(value.list()) : std::span(&value, 1)) {
    assign(step, item, frame);
    iterate(expr, clause + 1, frame, items);
  }
}

}  // namespace rewrite
