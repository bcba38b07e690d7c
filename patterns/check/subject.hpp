// A rule that is to be checked, with the graphs to start from.
#pragma once

#include <vector>

#include "patterns/check/mentions.hpp"
#include "patterns/check/sketch.hpp"
#include "patterns/library.hpp"

namespace rewrite::check {

struct Subject {
  const Rule* rule;
  Mentions mentions;
  /// Each combination of the features that it asks about, in which its phase runs. Some come again with small
  /// values for its settings. There is at least one.
  std::vector<Capabilities> targets;
  /// One for each node with its root op in its examples and tests, and in those of its family.
  std::vector<Sketch> starts;
};

/// Parses the tests, which may add to the library's ops. Throws an `Error` if one is malformed.
[[nodiscard]] std::vector<Subject> subjects_of(const std::vector<const Rule*>& rules, Library& library);

/// A guess at a graph that the rule's pattern matches. It may not type-check.
[[nodiscard]] Sketch sketch_from_pattern(const Subject& subject, Random& random);

}  // namespace rewrite::check
