// Reading patterns. Version 1 has no operators in them, and fewer words.
#include <algorithm>
#include <array>

#include "ir/text/signature.hpp"
#include "patterns/syntax/expression_parser.hpp"
#include "patterns/syntax/words.hpp"

namespace rewrite {
namespace {

using PatternKind = Pattern::Kind;

struct PatternOperator {
  PatternKind kind;
  std::string_view plain;
  std::string_view inverse;
};

/// From the loosest to the tightest.
constexpr std::array<PatternOperator, 3> kPatternOperators{
    {{PatternKind::Either, "|", "|"}, {PatternKind::Sum, "+", "-"}, {PatternKind::Product, "*", "/"}}};

void parse_op_pattern(Lexer& lexer, Pattern& pattern) {
  pattern.kind = PatternKind::Op;
  lexer.list_until(")", [&] {
    if (pattern.open) throw lexer.unexpected("`)` after `...`");
    pattern.open = lexer.accept("...");
    if (pattern.open) return;
    const std::string_view label = parse_label(lexer);
    pattern.parts.push_back(parse_pattern(lexer));
    pattern.parts.back().label = label;
  });
  if (lexer.peek().starts_line || !lexer.accept("[")) return;
  pattern.result = lexer.expect_int("which result to match");
  lexer.expect("]");
}

std::optional<PatternKind> accept_prefix(Lexer& lexer) {
  if (lexer.accept("const")) return PatternKind::Constant;
  if (lexer.accept("only")) return PatternKind::Only;
  if (lexer.accept("each")) return PatternKind::Each;
  if (accept_pattern_word(lexer, "scalar")) return PatternKind::Scalar;
  if (accept_pattern_word(lexer, "through")) return PatternKind::Through;
  return std::nullopt;
}

Pattern parse_simple_pattern(Lexer& lexer) {
  const Lexer::Nested nested(lexer);
  const Token token = lexer.peek();
  Pattern pattern;
  if (starts_literal(token) || token.is("-")) {
    pattern.kind = PatternKind::Literal;
    pattern.literal = parse_literal(lexer);
  } else if (lexer.accept("[")) {
    pattern.kind = PatternKind::List;
    lexer.list_until("]", [&] { pattern.parts.push_back(parse_pattern(lexer)); });
  } else if (lexer.version() > 1 && lexer.accept("(")) {
    pattern = parse_pattern(lexer);
    lexer.expect(")");
  } else if (!is_name(token)) {
    throw lexer.unexpected("a pattern");
  } else if (const std::optional<PatternKind> prefix = accept_prefix(lexer)) {
    pattern.kind = *prefix;
    pattern.parts.push_back(parse_simple_pattern(lexer));
  } else if (!lexer.accept("_")) {
    pattern.kind = PatternKind::Bind;
    pattern.name = lexer.next().text();
    if (lexer.accept("(")) {
      parse_op_pattern(lexer, pattern);
    } else if (pattern.name.find('.') != std::string_view::npos) {
      throw error("a pattern can't compute").at(token.span).with_help("name the argument, and compare it in a guard");
    } else if (lexer.accept("@")) {
      pattern.parts.push_back(parse_simple_pattern(lexer));
    }
  }
  pattern.span = token.span.through(lexer.previous().span);
  return pattern;
}

Pattern parse_pattern_operators(Lexer& lexer, std::size_t level) {
  if (level == kPatternOperators.size()) return parse_simple_pattern(lexer);
  const PatternOperator& op = kPatternOperators[level];
  Pattern first = parse_pattern_operators(lexer, level + 1);
  if (!lexer.peek().is(op.plain) && !lexer.peek().is(op.inverse)) return first;
  Pattern joined{.kind = op.kind};
  joined.parts.push_back(std::move(first));
  while (lexer.accept(op.plain) || lexer.accept(op.inverse)) {
    const bool inverted = !lexer.previous().is(op.plain);
    joined.parts.push_back(parse_pattern_operators(lexer, level + 1));
    joined.parts.back().inverted = inverted;
  }
  joined.span = joined.parts.front().span.through(lexer.previous().span);
  return joined;
}

}  // namespace

Pattern parse_pattern(Lexer& lexer) {
  return lexer.version() > 1 ? parse_pattern_operators(lexer, 0) : parse_simple_pattern(lexer);
}

std::optional<Pattern> accept_every(Lexer& lexer) {
  if (!accept_pattern_word(lexer, "every")) return std::nullopt;
  Pattern every{.kind = PatternKind::Every, .span = lexer.previous().span};
  every.parts.push_back(parse_pattern(lexer));
  every.span = every.span.through(lexer.previous().span);
  return every;
}

Pattern parse_rule_pattern(Lexer& lexer) {
  if (std::optional<Pattern> every = accept_every(lexer)) {
    if (!lexer.accept("sharing")) throw lexer.unexpected("`sharing`, and the tensor that they all read");
    do {
      const Token name = lexer.expect_name("a name from the pattern");
      every->parts.push_back({.kind = PatternKind::Same, .span = name.span, .name = name.text()});
    } while (lexer.accept(","));
    return std::move(*every);
  }
  Pattern first = parse_pattern(lexer);
  if (lexer.version() == 1 || !lexer.peek().is(",")) return first;
  Pattern roots{.kind = PatternKind::Roots, .span = first.span};
  roots.parts.push_back(std::move(first));
  while (lexer.accept(",")) roots.parts.push_back(parse_pattern(lexer));
  return roots;
}

}  // namespace rewrite
