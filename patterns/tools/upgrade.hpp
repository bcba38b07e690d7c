// Changes to the text of a pattern file or a descriptor that take it from version 1 to version 2.
#pragma once

#include <compare>
#include <set>
#include <string>
#include <vector>

#include "patterns/library.hpp"

namespace rewrite {

struct TextEdit {
  std::size_t offset = 0;
  std::size_t length = 0;
  std::string text;

  friend std::strong_ordering operator<=>(const TextEdit&, const TextEdit&) = default;
};

/// A set, because the members of a family ask for the same edits.
using TextEdits = std::set<TextEdit>;

[[nodiscard]] std::string edited(std::string_view text, const TextEdits& edits);

/// All but the order of rules, for a formatted file that `library` has loaded. `in_targets` is what its targets name.
[[nodiscard]] TextEdits upgrade_edits(const Library& library, const SourceFile& file,
                                      const std::vector<CapabilityUse>& in_targets);

/// For the file that those edits made: guards that keep the numbers in its patterns from matching constant tensors.
[[nodiscard]] TextEdits number_guards(const Library& library, const SourceFile& file);

}  // namespace rewrite
