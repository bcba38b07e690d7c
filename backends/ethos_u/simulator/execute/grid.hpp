// The values of a feature map while an operation works on them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/ethos_u/simulator/geometry.hpp"
#include "ir/eval/window.hpp"
#include "ir/support/checked.hpp"
#include "ir/support/os/parallel.hpp"

namespace rewrite::ethos_u::npu {

/// By row, column and channel.
template <typename T>
struct Grid {
  /// All zeros.
  explicit Grid(Extent extent) : shape(extent), elements(extent.size()) {}

  [[nodiscard]] T* at(std::int64_t row, std::int64_t column) {
    return elements.data() + (((row * shape.width) + column) * shape.depth);
  }
  [[nodiscard]] const T* at(std::int64_t row, std::int64_t column) const {
    return elements.data() + (((row * shape.width) + column) * shape.depth);
  }
  /// The channels of some pixels, which are counted row by row.
  [[nodiscard]] std::span<T> of(IndexRange pixels) {
    return std::span(elements).subspan(pixels.first * shape.depth, pixels.size() * shape.depth);
  }

  Extent shape;
  std::vector<T> elements;
};

using Values = Grid<std::int64_t>;

/// Only 64-bit feature maps can make these wrap.
[[nodiscard]] inline std::int64_t wrapping_sum(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::int64_t>(a + b);
}
[[nodiscard]] inline std::int64_t wrapping_difference(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::int64_t>(a - b);
}

/// Cuts `count` items, each of which has about `elements` elements of work, into ranges that fit the nearest cache, and
/// calls `work` for each. The cuts don't depend on the number of threads, so neither does the fault that is reported.
template <typename Work>
void for_ranges(std::int64_t count, std::int64_t elements, const Work& work) {
  constexpr std::int64_t kElementsInRange = 4096;
  constexpr std::int64_t kRangesInTask = 8;
  const std::int64_t length = ceil_div(kElementsInRange, std::max<std::int64_t>(elements, 1));
  const std::int64_t ranges = ceil_div(count, length);
  const std::int64_t in_task = ceil_div(kRangesInTask * kElementsInRange, std::max(elements, kElementsInRange));
  parallel_for(ceil_div(ranges, in_task), [&](std::int64_t task) {
    for (std::int64_t range = task * in_task; range < std::min(ranges, (task + 1) * in_task); ++range) {
      work(IndexRange{range * length, std::min(count, (range + 1) * length)});
    }
  });
}

}  // namespace rewrite::ethos_u::npu
