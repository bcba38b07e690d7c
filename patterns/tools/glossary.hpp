// The names that a library knows, each with what a reader wants to be told about it.
#pragma once

#include <string>
#include <vector>

#include "patterns/library.hpp"

namespace rewrite {

/// docs/reference/rule-language.md, as built into the program. It describes the built-in functions.
const std::vector<SourceFile>& shipped_manual();

struct Term {
  std::string_view kind;  ///< rule, op, function, pattern, analysis, feature or setting
  std::string name;
  std::string signature;
  std::string doc;
  Span span;                           ///< in no file for a built-in op
  const Function* function = nullptr;  ///< set for what only some modules see
};

[[nodiscard]] Term term_of(const Rule& rule);
/// All but the rules, by kind and then by name.
[[nodiscard]] std::vector<Term> glossary_of(const Library& library);

}  // namespace rewrite
