// Putting what the checker finds into words.
#pragma once

#include "patterns/check/interplay.hpp"
#include "patterns/check/search.hpp"

namespace rewrite::check {

[[nodiscard]] Diagnostic finding(Span span, std::string message, std::string help, Severity severity = Severity::Error);

/// With a test that shows the fault.
[[nodiscard]] Diagnostic describe(const Counterexample& found, const Subject& subject);
[[nodiscard]] Diagnostic describe(const Cycle& cycle);
/// For a search in which the rule fired on too few instances, or on none.
[[nodiscard]] Diagnostic describe_rare_firing(const Search& found, const Subject& subject);

}  // namespace rewrite::check
