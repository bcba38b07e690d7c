// The systematic changes to an instance, as opposed to the random ones of `mutate`.
#pragma once

#include <cstdint>
#include <vector>

#include "patterns/check/mentions.hpp"
#include "patterns/check/sketch.hpp"

namespace rewrite::check {

/// With all its floats in each other float dtype, and likewise for each of its integer dtypes. Narrow ones come first.
[[nodiscard]] std::vector<Sketch> in_other_dtypes(const Sketch& sketch);

/// With one float constant or attribute made tiny, large, or one of the rule's own numbers, which is where a guard
/// ends.
[[nodiscard]] std::vector<Sketch> with_other_numbers(const Sketch& sketch, const Mentions& mentions, Random& random);

/// Equal integers of a sketch that are changed as one: a single size or attribute, or several that may have to agree.
struct Knob {
  struct Place {
    std::size_t step;
    std::size_t param;  ///< unused for a leaf
    std::size_t item;   ///< in a list or a shape

    friend bool operator==(const Place&, const Place&) = default;
  };

  /// A constant that is a power of the size, as the divisor of a mean is.
  struct Follower {
    std::size_t step;
    double power;
  };

  std::vector<Place> places;
  std::vector<Follower> followers;
  std::int64_t value = 0;
  std::int64_t least = 1;  ///< 0 for padding, an axis and the like
  bool is_size = false;    ///< of a tensor, or of a pool's window

  /// The sketch has the steps of the one that the knob was found in.
  void turn(Sketch& sketch, std::int64_t to) const;
};

[[nodiscard]] std::vector<Knob> knobs_of(Sketch sketch);

}  // namespace rewrite::check
