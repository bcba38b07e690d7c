// Binary search, where each trial is costly.
#pragma once

#include <cstddef>
#include <functional>
#include <numeric>

namespace rewrite {

/// The least count above `failing`, and at most `enough`, for which `suffices` holds.
inline std::size_t bisect(std::size_t failing, std::size_t enough, const std::function<bool(std::size_t)>& suffices) {
  while (failing + 1 < enough) {
    const std::size_t middle = std::midpoint(failing, enough);
    (suffices(middle) ? enough : failing) = middle;
  }
  return enough;
}

}  // namespace rewrite
