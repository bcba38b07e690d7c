// The kinds of words that expressions and patterns are made of.
#pragma once

#include "ir/support/words.hpp"
#include "ir/text/lexer.hpp"
#include "ir/text/signature.hpp"

namespace rewrite {

[[nodiscard]] inline bool is_name(const Token& token) {
  return token.kind == Token::Kind::Name && !is_among(token.text(), {"if", "else", "for", "in", "is", "let", "carry"});
}

[[nodiscard]] inline bool starts_literal(const Token& token) {
  return token.kind == Token::Kind::Int || token.kind == Token::Kind::Float || token.kind == Token::Kind::String ||
         (token.kind == Token::Kind::Name && named_literal(token.text()));
}

/// The `name:` before an argument, or nothing.
inline std::string_view parse_label(Lexer& lexer) {
  if (lexer.peek().kind != Token::Kind::Name || !lexer.peek_second().is(":")) return {};
  const std::string_view label = lexer.next().text();
  lexer.next();
  return label;
}

/// Takes a word of version 2 if a pattern follows it on its line. Anywhere else it is a plain name.
inline bool accept_pattern_word(Lexer& lexer, std::string_view word) {
  const Token& after = lexer.peek_second();
  return lexer.version() > 1 && lexer.peek().is(word) && !after.starts_line &&
         (is_name(after) || (after.is("(") && after.follows_space)) && lexer.accept(word);
}

}  // namespace rewrite
