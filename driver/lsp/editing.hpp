// What an editor asks about a place in a text, which needn't be free of mistakes.
#pragma once

#include <string>
#include <vector>

#include "driver/open_rules.hpp"
#include "patterns/tools/glossary.hpp"

namespace rewrite {

struct Completions {
  std::size_t start = 0;  ///< of the text before the cursor that each replaces
  std::vector<Term> terms;
};

/// What the name or the string at the cursor means. `text` is that of the open file.
[[nodiscard]] std::vector<Term> terms_at(const OpenRules& open, const SourceFile& text, std::size_t cursor);
[[nodiscard]] Completions completions_at(const OpenRules& open, const SourceFile& text, std::size_t cursor);

}  // namespace rewrite
