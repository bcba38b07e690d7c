#include "bench/mutate_rules_edits.hpp"

#include <algorithm>
#include <map>

#include "patterns/engine/builtins.hpp"

namespace rewrite::bench {
namespace {

/// Each operator, built-in function or op, and what it is mistaken for. Both have the same parameters.
std::string_view lookalike_of(std::string_view name) {
  static const std::vector<std::pair<std::string_view, std::string_view>> pairs{
      {"+", "-"},
      {"*", "+"},
      {"/", "*"},
      {"<", "<="},
      {">", ">="},
      {"==", "!="},
      {"<<", ">>"},
      {"min", "max"},
      {"all", "any"},
      {"lowest", "highest"},
      {"floor_div", "ceil_div"},
      {"total", "product"},
      {"inverse", "reversed"},
      {"is_float", "is_integer"},
      {"floor", "ceil"},
      {"round", "floor"},
      {"add", "sub"},
      {"mul", "div"},
      {"maximum", "minimum"},
      {"greater", "greater_equal"},
      {"equal", "greater"},
      {"amax", "amin"},
      {"sum", "amax"},
      {"mean", "sum"},
      {"neg", "abs"},
      {"exp", "log"},
      {"sqrt", "rsqrt"},
      {"sin", "cos"},
      {"tanh", "sigmoid"},
      {"bit_and", "bit_or"},
      {"bit_xor", "bit_or"},
      {"shift_left", "shift_right"},
      {"conv", "conv_transpose"},
      {"reduce_max", "reduce_min"},
      {"reduce_sum", "reduce_max"},
      {"reduce_all", "reduce_any"},
      {"logical_and", "logical_or"},
      {"bitwise_and", "bitwise_or"},
      {"logical_left_shift", "logical_right_shift"}};
  for (const auto& [first, second] : pairs) {
    if (first == name) return second;
  }
  for (const auto& [first, second] : pairs) {
    if (second == name) return first;
  }
  return {};
}

class Editor {
 public:
  Editor(Mutant& mutant, std::size_t chosen, const OpTable& ops) : mutant_(mutant), chosen_(chosen), ops_(ops) {}

  void run() {
    visit(mutant_.rule.pattern, "");
    visit(mutant_.rule.body);
    mutant_.own_edits = mutant_.edits;
    // Visiting one may append others.
    for (std::size_t done = 0; done < mutant_.helpers.size();) visit(mutant_.helpers[done++]);
  }

 private:
  /// Counts an edit, and says whether it is the one to make.
  bool offer(Span span, std::string_view what) {
    if (mutant_.edits++ != chosen_) return false;
    const std::string_view text = span.text().substr(0, std::min<std::size_t>(span.text().find('\n'), 90));
    mutant_.description = fmt::format("{}: `{}`: {}", span.place(), text, what);
    return true;
  }

  void visit(Pattern& pattern, std::string_view param) {
    const bool narrows = pattern.kind == Pattern::Kind::Literal || pattern.kind == Pattern::Kind::Same;
    if (narrows && offer(pattern.span, fmt::format("any `{}` matches", param))) pattern.kind = Pattern::Kind::Wildcard;
    for (std::size_t i = 0; i < pattern.parts.size(); ++i)
      visit(pattern.parts[i], pattern.kind == Pattern::Kind::Op ? pattern.op->params[i].name : param);
  }

  void visit(Function& function) {
    visit(function.clauses);
    visit(function.result);
  }

  void visit(std::vector<Clause>& clauses) {
    for (Clause& clause : clauses) {
      visit(clause.value);
      if (clause.kind == Clause::Kind::If && offer(clause.value.span, "the guard is dropped"))
        clause.value = Expr{.span = clause.value.span, .literal = true};
    }
  }

  void visit(Expr& expr) {
    if (expr.function != nullptr && expr.op == nullptr) {
      const auto [entry, is_new] = copies_.try_emplace(expr.function);
      if (is_new) entry->second = &mutant_.helpers.emplace_back(*expr.function);
      expr.function = entry->second;
    }
    for (Expr& item : expr.items) {
      if (is_written(item, expr)) visit(item);
    }
    visit(expr.clauses);
    for (Pattern& pattern : expr.patterns) visit(pattern, "");
    if (expr.kind == Expr::Kind::Literal) edit_literal(expr);
    if (expr.kind == Expr::Kind::Call) edit_call(expr);
    edit_logic(expr);
  }

  /// As opposed to a default that the type checker filled in.
  static bool is_written(const Expr& item, const Expr& call) {
    return item.kind != Expr::Kind::Literal || (item.span.file != nullptr && item.span.length != call.span.length);
  }

  void edit_literal(Expr& expr) {
    const Attr old = expr.literal;
    std::vector<Attr> others;
    if (old.is_bool()) others = {!old.boolean()};
    if (old.is_int() && old.integer() < INT64_MAX && old.integer() > INT64_MIN)
      others = {old.integer() + 1, old.integer() - 1};
    if (old.is_float()) others = {old.real() == 0 ? 1.0 : old.real() * 2};
    if (old.kind() == Attr::Kind::DType)
      others = {old.dtype() == DType::I32 ? DType::I16 : old.dtype() == DType::F32 ? DType::F16 : DType::I32};
    for (const Attr& other : others) {
      if (offer(expr.span, "becomes " + to_string(other))) expr.literal = other;
    }
  }

  void edit_logic(Expr& expr) {
    const bool is_conditional = expr.kind == Expr::Kind::Conditional;
    if (!is_conditional && expr.kind != Expr::Kind::And && expr.kind != Expr::Kind::Or) return;
    const std::size_t first = is_conditional ? 1 : 0;
    const bool keeps_first = offer(expr.span, "only the first side is kept");
    const bool keeps_second = offer(expr.span, "only the second side is kept");
    if (keeps_first || keeps_second) expr = Expr(expr.items[keeps_first ? first : first + 1]);
  }

  void edit_call(Expr& expr) {
    const std::string_view name = expr.op != nullptr        ? std::string_view(expr.op->name)
                                  : expr.builtin != nullptr ? expr.builtin->name
                                                            : "";
    if (name == "miss") return;
    const std::vector<Param>& params = expr.op != nullptr        ? expr.op->params
                                       : expr.builtin != nullptr ? expr.builtin->params
                                                                 : expr.function->params;
    const bool commutes = (expr.op != nullptr && expr.op->has(Trait::Commutative)) || name == "==" || name == "!=" ||
                          name == "*" || name == "min" || name == "max" || name == "gcd";
    for (std::size_t i = 0; i + 1 < std::min(params.size(), expr.items.size()) && !commutes; ++i) {
      if (params[i].type == params[i + 1].type && expr.items[i].span.file != nullptr &&
          is_written(expr.items[i], expr) &&
          offer(expr.span, fmt::format("arguments {} and {} are swapped", i + 1, i + 2))) {
        std::swap(expr.items[i], expr.items[i + 1]);
      }
    }
    const std::string_view prefix = name.starts_with("tosa.") ? "tosa." : "";
    const std::string other = std::string(prefix) + std::string(lookalike_of(name.substr(prefix.size())));
    const OpDef* op = expr.op != nullptr ? ops_.find(other) : nullptr;
    const Builtin* builtin = expr.builtin != nullptr ? find_builtin(other) : nullptr;
    const bool exists = expr.op != nullptr ? op != nullptr && op->params.size() == params.size() : builtin != nullptr;
    if (exists && offer(expr.span, fmt::format("`{}` becomes `{}`", name, other))) {
      expr.op = op;
      expr.builtin = builtin;
    }
  }

  Mutant& mutant_;
  std::size_t chosen_;
  const OpTable& ops_;
  std::map<const Function*, const Function*> copies_;
};

}  // namespace

Mutant::Mutant(const Rule& original, std::size_t edit, const OpTable& ops) : rule(original) {
  Editor(*this, edit, ops).run();
}

}  // namespace rewrite::bench
