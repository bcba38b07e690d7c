// Looks for a counterexample to one rule, by mutating the instances on which it fires.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "patterns/check/trial.hpp"

namespace rewrite::check {

/// A rule that fires on fewer different instances than this has not been checked.
constexpr std::int64_t kFewestInstances = 10;

struct Search {
  std::int64_t generated = 0;  ///< different instances that type-check
  std::int64_t opaque = 0;     ///< those of `fired` on which the graphs couldn't be run
  std::vector<Sketch> fired;
  /// While the rule has never fired, the miss that got furthest.
  std::optional<Miss> closest;
  std::optional<Counterexample> counterexample;
};

/// Tries the subject's starts, and goes on until the rule has fired on `instances` more, or a budget in proportion to
/// that number is spent. The result depends only on the arguments.
[[nodiscard]] Search search(const Subject& subject, const Library& library, std::int64_t instances, std::uint64_t seed);

}  // namespace rewrite::check
