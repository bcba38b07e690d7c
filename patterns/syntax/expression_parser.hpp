// Reading expressions, patterns and bodies.
#pragma once

#include "ir/text/lexer.hpp"
#include "patterns/syntax/syntax.hpp"

namespace rewrite {

[[nodiscard]] Expr parse_expression(Lexer& lexer);
[[nodiscard]] Pattern parse_pattern(Lexer& lexer);
/// The same, or one with several roots.
[[nodiscard]] Pattern parse_rule_pattern(Lexer& lexer);
/// `every` and a pattern, if they are next.
[[nodiscard]] std::optional<Pattern> accept_every(Lexer& lexer);
/// Any number of `let` and `if` clauses.
[[nodiscard]] std::vector<Clause> parse_clauses(Lexer& lexer);
/// Those, then `=>` and the result.
void parse_clauses_and_result(Lexer& lexer, Function& function);

}  // namespace rewrite
