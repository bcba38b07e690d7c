// Which cells of a plane the taps of a convolution's windows fall on.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "ir/op.hpp"

namespace rewrite {

/// The integers from `first` up to, but not including, `last`.
struct IndexRange {
  std::int64_t first;
  std::int64_t last;

  [[nodiscard]] std::int64_t size() const { return last - first; }
  [[nodiscard]] bool contains(std::int64_t index) const { return first <= index && index < last; }
};

/// Those i below `count` for which `start + i * step` is a position along an axis of `size` cells.
[[nodiscard]] IndexRange steps_inside(std::int64_t start, std::int64_t step, std::int64_t count, std::int64_t size);

/// Windows, cells and taps are each numbered in row-major order over the spatial axes. A `conv_transpose` has a window
/// for each input cell, and writes to the cells under it.
class Windows {
 public:
  Windows(const Call& call, Type windows, Type cells);

  [[nodiscard]] std::int64_t count() const { return axes_[0].windows * axes_[1].windows * axes_[2].windows; }
  [[nodiscard]] std::int64_t cells() const { return axes_[0].cells * axes_[1].cells * axes_[2].cells; }
  [[nodiscard]] std::int64_t taps() const { return std::ssize(taps_); }
  /// How far apart the cells of one run are.
  [[nodiscard]] std::int64_t step() const { return axes_[2].stride; }

  /// Calls `visit(window, cell, length)` for each run of neighbouring windows in `part` whose tap is not in the
  /// padding.
  template <typename Visit>
  void for_each_run(std::int64_t tap, IndexRange part, const Visit& visit) const {
    const auto& [depth, height, width] = axes_;
    const auto& [front, top, left] = taps_[tap];
    const std::int64_t first_row = part.first / width.windows;
    std::int64_t z = first_row / height.windows;
    std::int64_t y = first_row % height.windows;
    for (std::int64_t row_start = first_row * width.windows; row_start < part.last; row_start += width.windows) {
      const std::int64_t first = std::max(left.inside.first, part.first - row_start);
      const std::int64_t last = std::min(left.inside.last, part.last - row_start);
      if (first < last && front.inside.contains(z) && top.inside.contains(y)) {
        const std::int64_t row = ((front.cell + (z * depth.stride)) * height.cells) + top.cell + (y * height.stride);
        visit(row_start + first, (row * width.cells) + (left.cell + (first * width.stride)), last - first);
      }
      if (++y == height.windows) {
        y = 0;
        ++z;
      }
    }
  }

 private:
  struct Axis {
    std::int64_t windows = 1;
    std::int64_t cells = 1;
    std::int64_t stride = 1;
  };
  /// One tap along one axis.
  struct Reach {
    std::int64_t cell = 0;    ///< where it falls for the first window
    IndexRange inside{0, 1};  ///< the windows for which it is not in the padding
  };

  /// With fewer than three spatial axes, the leading ones have size 1.
  std::array<Axis, 3> axes_;
  std::vector<std::array<Reach, 3>> taps_;
};

}  // namespace rewrite
