// Takes an instance through the cases that random changes reach only by luck: each dtype, tiny and large numbers, pairs
// of attributes, and long axes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "patterns/check/trial.hpp"

namespace rewrite::check {

struct Sweep {
  std::vector<Sketch> fired;  ///< those of a usual size
  std::optional<Counterexample> counterexample;
};

/// The rule fires on each of `bases`. The work is in proportion to `instances`.
[[nodiscard]] Sweep sweep(const Subject& subject, const Library& library, const std::vector<Sketch>& bases,
                          std::int64_t instances, Random& random);

}  // namespace rewrite::check
