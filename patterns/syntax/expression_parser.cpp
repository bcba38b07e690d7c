#include "patterns/syntax/expression_parser.hpp"

#include <algorithm>
#include <array>

#include "ir/text/signature.hpp"
#include "patterns/syntax/words.hpp"

namespace rewrite {
namespace {

using Kind = Expr::Kind;

struct Operator {
  std::string_view spelling;
  int precedence;
};

constexpr int kNotPrecedence = 3;
constexpr int kComparisonPrecedence = 4;
constexpr int kSignPrecedence = 9;
constexpr std::array<Operator, 19> kOperators{{
    {"||", 1}, {"&&", 2}, {"==", 4}, {"!=", 4}, {"<", 4}, {"<=", 4}, {">", 4}, {">=", 4}, {"in", 4},  {"is", 4},
    {"..", 5}, {"<<", 6}, {">>", 6}, {"+", 7},  {"-", 7}, {"*", 8},  {"/", 8}, {"%", 8},  {"**", 10},
}};

template <typename... Items>
std::vector<Expr> moved(Items... items) {
  std::vector<Expr> list;
  list.reserve(sizeof...(items));
  (list.push_back(std::move(items)), ...);
  return list;
}

class ExpressionParser {
 public:
  explicit ExpressionParser(Lexer& lexer) : lexer_(lexer) {}

  Expr expression() {
    const Lexer::Nested nested(lexer_);
    Expr value = binary(0);
    if (!lexer_.peek().is("if") || (brackets_ == 0 && lexer_.peek().starts_line)) return value;
    lexer_.next();
    Expr condition = binary(0);
    if (!lexer_.accept("else")) throw lexer_.unexpected("`else`").with_help("a guard starts on a line of its own");
    const Span start = value.span;
    return node(Kind::Conditional, start, {}, moved(std::move(condition), std::move(value), expression()));
  }

  std::vector<Clause> clauses(bool in_comprehension) {
    std::vector<Clause> parsed;
    while (true) {
      Clause clause;
      if (lexer_.accept("if")) {
        clause.kind = Clause::Kind::If;
        clause.value = binary(0);
        if (!in_comprehension && lexer_.accept("else")) clause.reason = lexer_.expect_string("the reason, as a string");
      } else if (lexer_.accept("let")) {
        clause.names = bindings("=");
        clause.value = in_comprehension ? binary(0) : expression();
      } else if (in_comprehension && (lexer_.peek().is("for") || lexer_.peek().is("carry"))) {
        clause.kind = lexer_.next().is("for") ? Clause::Kind::For : Clause::Kind::Carry;
        clause.names = bindings(clause.kind == Clause::Kind::For ? "in" : "=");
        clause.value = binary(0);
      } else {
        return parsed;
      }
      if (in_comprehension && parsed.size() == kMaxNesting)
        throw error("there are too many clauses").at(clause.value.span);
      parsed.push_back(std::move(clause));
    }
  }

 private:
  /// Ends at the last token read. Chains of operators grow a tree without nesting in the parser, hence the check.
  Expr node(Kind kind, Span start, std::string_view name, std::vector<Expr> items) {
    Expr expr{.kind = kind, .span = start.through(lexer_.previous().span), .name = name, .items = std::move(items)};
    for (const Expr& item : expr.items) expr.height = std::max(expr.height, item.height);
    if (++expr.height > kMaxNesting)
      throw error("this nests deeper than the limit of {}", kMaxNesting).at(lexer_.previous().span);
    return expr;
  }

  std::vector<Binding> bindings(std::string_view end) {
    std::vector<Binding> names;
    do {
      const Token name = lexer_.peek();
      if (!is_name(name) || starts_literal(name) || name.text().find('.') != std::string_view::npos) {
        throw lexer_.unexpected("a variable's name");
      }
      names.push_back({lexer_.next().span, name.text()});
    } while (lexer_.accept(","));
    lexer_.expect(end);
    return names;
  }

  /// Reads operators that bind more tightly than `floor`.
  Expr binary(int floor) {
    const Lexer::Nested nested(lexer_);
    Expr left = unary();
    bool compared = false;
    while (true) {
      const auto* found = std::find_if(kOperators.begin(), kOperators.end(),
                                       [&](const Operator& op) { return lexer_.peek().is(op.spelling); });
      if (found == kOperators.end() || found->precedence <= floor) return left;
      const Token token = lexer_.next();
      if (std::exchange(compared, found->precedence == kComparisonPrecedence) && compared) {
        throw error("comparisons don't chain").at(token.span).with_help("join them with `&&`");
      }
      const Span start = left.span;
      if (token.is("is")) {
        Pattern pattern = parse_pattern(lexer_);
        left = node(Kind::Is, start, {}, moved(std::move(left)));
        left.patterns.push_back(std::move(pattern));
        continue;
      }
      Expr right = binary(token.is("**") ? kSignPrecedence : found->precedence);
      const Kind kind = token.is("&&") ? Kind::And : token.is("||") ? Kind::Or : Kind::Call;
      left = node(kind, start, found->spelling, moved(std::move(left), std::move(right)));
    }
  }

  Expr unary() {
    const Span start = lexer_.peek().span;
    if (lexer_.accept("!")) return node(Kind::Call, start, "!", moved(binary(kNotPrecedence)));
    if (lexer_.accept("-")) return node(Kind::Call, start, "unary -", moved(binary(kSignPrecedence)));
    Expr value = primary();
    while (true) {
      if (lexer_.accept(".")) {
        value = members(std::move(value), lexer_.expect_name("a function's name").text());
      } else if (lexer_.peek().is("[") && !lexer_.peek().starts_line) {
        value = subscript(std::move(value));
      } else {
        return value;
      }
    }
  }

  /// `value.a.b(c)` is `b(a(value), c)`.
  Expr members(Expr value, std::string_view path) {
    const Span start = value.span;
    for (std::size_t dot = 0; (dot = path.find('.')) != std::string_view::npos; path.remove_prefix(dot + 1)) {
      value = node(Kind::Call, start, path.substr(0, dot), moved(std::move(value)));
    }
    std::vector<Expr> items = moved(std::move(value));
    if (lexer_.peek().is("(") && !lexer_.peek().starts_line) arguments(items);
    return node(Kind::Call, start, path, std::move(items));
  }

  Expr subscript(Expr list) {
    const Span start = list.span;
    const auto bound = [&] {
      return lexer_.peek().is(":") || lexer_.peek().is("]") ? Expr{.span = lexer_.peek().span} : expression();
    };
    lexer_.expect("[");
    if (lexer_.peek().is("]")) throw lexer_.unexpected("an index");
    ++brackets_;
    std::vector<Expr> items = moved(std::move(list), bound());
    if (lexer_.accept(":")) items.push_back(bound());
    --brackets_;
    lexer_.expect("]");
    const std::string_view name = items.size() == 2 ? "[]" : "[:]";
    return node(Kind::Call, start, name, std::move(items));
  }

  Expr expression_or_comprehension() {
    Expr item = expression();
    if (!lexer_.peek().is("for")) return item;
    std::vector<Clause> loops = clauses(true);
    const Span start = item.span;
    Expr comprehension = node(Kind::Comprehension, start, {}, moved(std::move(item)));
    comprehension.clauses = std::move(loops);
    return comprehension;
  }

  void arguments(std::vector<Expr>& items) {
    lexer_.expect("(");
    ++brackets_;
    lexer_.list_until(")", [&] {
      const std::string_view label = parse_label(lexer_);
      items.push_back(expression_or_comprehension());
      items.back().label = label;
    });
    --brackets_;
  }

  Expr list() {
    const Span start = lexer_.expect("[").span;
    std::vector<Expr> items;
    bool bare_comprehension = false;
    ++brackets_;
    lexer_.list_until("]", [&] {
      items.push_back(expression_or_comprehension());
      // One in brackets of its own has a name by now.
      bare_comprehension = items.back().kind == Kind::Comprehension && items.back().name.empty();
    });
    --brackets_;
    if (!bare_comprehension) return node(Kind::List, start, {}, std::move(items));
    if (items.size() > 1) throw error("this comprehension needs brackets of its own").at(items.back().span);
    items.front().name = "[";
    items.front().span = start.through(lexer_.previous().span);
    return std::move(items.front());
  }

  Expr primary() {
    const Token token = lexer_.peek();
    if (starts_literal(token)) return {.span = token.span, .literal = parse_literal(lexer_)};
    if (token.is("[")) return list();
    if (lexer_.accept("(")) {
      ++brackets_;
      Expr inner = expression();
      --brackets_;
      inner.span = token.span.through(lexer_.expect(")").span);
      return inner;
    }
    if (!is_name(token)) throw lexer_.unexpected("an expression");
    if (std::optional<Pattern> pattern = accept_every(lexer_)) {
      Expr every = node(Kind::Every, token.span, {}, {});
      every.patterns.push_back(std::move(*pattern));
      return every;
    }
    lexer_.next();
    if (!lexer_.peek().is("(") || lexer_.peek().starts_line) return node(Kind::Name, token.span, token.text(), {});
    std::vector<Expr> items;
    arguments(items);
    if (!token.is("reduce")) return node(Kind::Call, token.span, token.text(), std::move(items));
    if (items.size() != 1 || items.front().kind != Kind::Comprehension ||
        items.front().clauses.back().kind != Clause::Kind::Carry) {
      throw error("`reduce` takes a comprehension that ends in `carry`").at(token.span);
    }
    items.front().kind = Kind::Reduce;
    return std::move(items.front());
  }

  Lexer& lexer_;
  int brackets_ = 0;
};

}  // namespace

Expr parse_expression(Lexer& lexer) { return ExpressionParser(lexer).expression(); }

std::vector<Clause> parse_clauses(Lexer& lexer) { return ExpressionParser(lexer).clauses(false); }

void parse_clauses_and_result(Lexer& lexer, Function& function) {
  ExpressionParser parser(lexer);
  function.clauses = parser.clauses(false);
  if (!lexer.accept("=>")) throw lexer.unexpected("`let`, `if` or `=>`");
  function.result = parser.expression();
}

}  // namespace rewrite
