// Checks on what an expression of built-in ops, in the text form, evaluates to.
#pragma once

#include <string_view>
#include <vector>

#include "tests/support/testing.hpp"

namespace rewrite::testing {

/// `text` is a list of expressions, or statements and then `->` and such a list.
std::vector<Tensor> results_of(std::string_view text);
/// The same types and values; all NaNs are alike, and the two zeros are not.
void check_gives(std::string_view text, std::string_view expected);
/// The same, within a few units in the last place, which is how far mathematical libraries differ.
void check_near(std::string_view text, std::string_view expected);

}  // namespace rewrite::testing
