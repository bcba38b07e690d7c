#include "patterns/check/mentions.hpp"

#include <algorithm>

#include "ir/op_table.hpp"
#include "patterns/engine/builtins.hpp"
#include "patterns/engine/terms.hpp"

namespace rewrite::check {
namespace {

template <typename T>
bool add_once(std::vector<T>& items, const T& item) {
  if (std::find(items.begin(), items.end(), item) != items.end()) return false;
  items.push_back(item);
  return true;
}

class Collector {
 public:
  void visit(const Function& function) {
    if (!add_once(visited_, &function)) return;
    if (function.pattern) visit(*function.pattern);
    for (const Function& each : function.cases) visit(each);
    for (const Clause& clause : function.clauses) visit(clause.value);
    visit(function.result);
  }

  void visit(const Pattern& pattern) {
    visit(pattern.literal);
    found.looks_around |= pattern.kind == Pattern::Kind::Every || pattern.kind == Pattern::Kind::Roots;
    if (pattern.named != nullptr) visit(*pattern.named);
    for (const OpDef* op : ops_opened_by(pattern.kind)) add_once(found.matched, op);
    if (pattern.kind == Pattern::Kind::Through) {
      for (const char* move : {"permute", "reverse"}) add_once(found.matched, &builtin_op(move));
    }
    if (pattern.kind == Pattern::Kind::Op) add_once(found.matched, pattern.op);
    for (const Pattern& part : pattern.parts) visit(part);
  }

  Mentions found;

 private:
  void visit(const Attr& literal) {
    if (literal.is_int() || literal.is_float()) add_once(found.numbers, literal);
    if (literal.kind() == Attr::Kind::String) add_once(found.strings, literal);
    if (literal.kind() == Attr::Kind::DType) add_once(found.dtypes, literal.dtype());
    if (!literal.is_list()) return;
    for (const Attr& item : literal.list()) visit(item);
  }

  void visit(const Expr& expr) {
    const std::string_view builtin = expr.builtin != nullptr ? expr.builtin->name : "";
    if (builtin == "miss") return;
    if (builtin == "has" && expr.items.front().kind == Expr::Kind::Literal) {
      add_once(found.features, expr.items.front().literal.string());
      return;
    }
    if (builtin == "setting" && expr.items[0].kind == Expr::Kind::Literal && expr.items[1].literal.is_int()) {
      add_once(found.sizes, expr.items[0].literal.string());
      return;
    }
    found.builds_any_op = found.builds_any_op || builtin == "expand" || builtin == "substitute" ||
                          builtin == "with_operands" || expr.kind == Expr::Kind::With;
    found.looks_around = found.looks_around || builtin == "readers" || builtin == "is_output";
    if (expr.kind == Expr::Kind::Literal) visit(expr.literal);
    if (expr.op != nullptr) add_once(found.built, expr.op);
    if (expr.function != nullptr) visit(*expr.function);
    for (const Expr& item : expr.items) visit(item);
    for (const Clause& clause : expr.clauses) visit(clause.value);
    for (const Pattern& pattern : expr.patterns) visit(pattern);
  }

  std::vector<const Function*> visited_;
};

}  // namespace

Mentions mentions_of(const Rule& rule) {
  Collector collector;
  collector.visit(rule.pattern);
  collector.visit(rule.body);
  if (rule.condition != nullptr) collector.visit(*rule.condition);
  return std::move(collector.found);
}

Mentions mentions_of(const Function& function) {
  Collector collector;
  collector.visit(function);
  return std::move(collector.found);
}

}  // namespace rewrite::check
