// Reading what follows the first word of a rule, a function, a named pattern, an analysis, a feature or a setting.
#pragma once

#include <vector>

#include "patterns/syntax/rule.hpp"

namespace rewrite {

/// A function with nothing but its name. `what` completes "expected ...".
[[nodiscard]] Function parse_function_name(Lexer& lexer, std::string_view what);
/// Parameters and perhaps a result type.
void parse_signature(Lexer& lexer, Function& function);
/// From the `=` or the `:` on.
void parse_body(Lexer& lexer, Function& function);
/// From its name to the colon.
[[nodiscard]] Rule parse_rule_head(Lexer& lexer);
[[nodiscard]] Function parse_named_pattern(Lexer& lexer);
/// Appends a claim for each case, if the analysis says what it ensures.
[[nodiscard]] Function parse_analysis(Lexer& lexer, std::vector<Rule>& claims);
[[nodiscard]] Capability parse_feature(Lexer& lexer);
[[nodiscard]] Capability parse_setting(Lexer& lexer);

}  // namespace rewrite
