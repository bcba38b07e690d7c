// The position of an element in row-major order, as a linear function of the variables of loops.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/type.hpp"

namespace rewrite::c {

struct Index {
  struct Term {
    std::string variable;
    std::int64_t extent;  ///< the variable is from 0 up to this, exclusive
    std::int64_t step;
  };

  std::int64_t start = 0;
  std::vector<Term> terms;

  /// Adds a multiple of another.
  Index& add(const Index& other, std::int64_t times);
  [[nodiscard]] std::string text() const;
};

/// For a position in a tensor of this shape, the position that lies `steps[i]` further for each step along axis i.
/// There is none if that is not linear, as when one loop runs over two axes whose steps don't continue each other.
[[nodiscard]] std::optional<Index> restrided(const Index& index, const Shape& shape, const Shape& steps,
                                             std::int64_t start = 0);

/// The steps in an operand that is broadcast to `shape`.
[[nodiscard]] Shape broadcast_steps(const Shape& operand, const Shape& shape);

}  // namespace rewrite::c
