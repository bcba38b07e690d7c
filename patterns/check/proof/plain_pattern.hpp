// Patterns in the few forms that proofs build instances of.
#pragma once

#include <algorithm>

#include "patterns/syntax/syntax.hpp"

namespace rewrite::proof {

/// With each named pattern written out, less its guards. Its variables get slots from `slots` on, which grows.
/// Throws `Unproved` if that would lose some of what it matches.
[[nodiscard]] Pattern without_names(const Pattern& pattern, std::uint32_t& slots);
/// With each sum and product as ops, in the order written.
[[nodiscard]] Pattern without_terms(Pattern pattern);

[[nodiscard]] inline bool has_part(const Pattern& pattern, std::initializer_list<Pattern::Kind> kinds) {
  return std::ranges::count(kinds, pattern.kind) > 0 ||
         std::ranges::any_of(pattern.parts, [&](const Pattern& part) { return has_part(part, kinds); });
}

}  // namespace rewrite::proof
