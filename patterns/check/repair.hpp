// Makes the shapes of a sketch's leaves follow a change elsewhere.
#pragma once

#include "patterns/check/sketch.hpp"

namespace rewrite::check {

/// For a sketch that has just failed to build. Finds the first op whose operands don't fit each other, such as a weight
/// with too few channels or a window longer than its input, and resizes a leaf to suit. False if it sees no such thing.
bool repair(Sketch& sketch, Random& random);

}  // namespace rewrite::check
