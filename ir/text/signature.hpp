// Reading literals and parameter lists, which built-in ops and pattern files spell alike.
#pragma once

#include <optional>
#include <vector>

#include "ir/op.hpp"
#include "ir/text/lexer.hpp"

namespace rewrite {

/// The value of `none`, `true`, `false`, `inf`, `nan` or a dtype's name.
[[nodiscard]] std::optional<Attr> named_literal(std::string_view name);
/// A number, a string, a named literal, or a list of literals.
[[nodiscard]] Attr parse_literal(Lexer& lexer);
/// As `int`, `int[]?` or `tensor?[]`.
[[nodiscard]] AttrType parse_attr_type(Lexer& lexer);
/// As `(x: tensor, axis: int = 0)`. A parameter without a type takes anything.
[[nodiscard]] std::vector<Param> parse_params(Lexer& lexer);

}  // namespace rewrite
