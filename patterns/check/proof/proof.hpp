// Proves a rule within bounds, by trying every instance. docs/writing-rules/checking.md says what that covers.
#pragma once

#include <optional>
#include <string>

#include "patterns/check/trial.hpp"

namespace rewrite::proof {

/// The text of an outcome.
constexpr std::string_view kNoSolver = "that takes Z3, which is not installed";

struct Outcome {
  bool is_proved = false;
  std::string text;  ///< the bounds, or else why there is no proof
  std::optional<check::Counterexample> counterexample;
};

/// `effort` multiplies the work that it may do. The outcome depends only on the arguments, and on Z3.
[[nodiscard]] Outcome prove(const check::Subject& subject, const Library& library, std::uint64_t seed,
                            std::int64_t effort);

}  // namespace rewrite::proof
