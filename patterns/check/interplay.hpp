// What goes wrong between rules: one hides another, or several feed each other for ever.
#pragma once

#include <vector>

#include "patterns/check/subject.hpp"

namespace rewrite::check {

/// A rule that is tried before the subject's, and fires on all of these instances. Null if there is none, or if the
/// phase falls back on later rules.
[[nodiscard]] const Rule* shadowing_rule(const Subject& subject, const std::vector<Sketch>& fired,
                                         const Library& library);

struct Cycle {
  std::vector<const Rule*> rules;  ///< in the order in which they are tried
  Sketch start;
};

class CycleFinder {
 public:
  /// Finds the rules that might feed each other, going by the ops that they build and match.
  explicit CycleFinder(const Library& library);

  /// Runs the subject's rule and those that it might feed on some of these instances, to see whether they stop.
  [[nodiscard]] std::optional<Cycle> confirm(const Subject& subject, const std::vector<Sketch>& fired) const;

 private:
  /// Rules that run together, and each of which can lead to every other.
  struct Component {
    std::vector<const Rule*> rules;
    Capabilities every_feature;
  };

  void add_components(const std::vector<const Rule*>& rules);

  const Library& library_;
  std::vector<Component> components_;
};

}  // namespace rewrite::check
