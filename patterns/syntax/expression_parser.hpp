// Reading expressions, patterns and bodies.
#pragma once

#include "ir/text/lexer.hpp"
#include "patterns/syntax/syntax.hpp"

namespace rewrite {

[[nodiscard]] Expr parse_expression(Lexer& lexer);
[[nodiscard]] Pattern parse_pattern(Lexer& lexer);
/// Any number of `let` and `if` clauses, then `=>` and the result.
void parse_clauses_and_result(Lexer& lexer, Function& function);

}  // namespace rewrite
