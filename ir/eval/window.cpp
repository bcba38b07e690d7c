#include "ir/eval/window.hpp"

#include "ir/support/checked.hpp"

namespace rewrite {

IndexRange steps_inside(std::int64_t start, std::int64_t step, std::int64_t count, std::int64_t size) {
  const auto steps_to = [&](std::int64_t cell) {
    return cell <= start ? 0 : std::min(count, ceil_div(cell - start, step));
  };
  return {steps_to(0), steps_to(size)};
}

Windows::Windows(const Call& call, Type windows, Type cells) : taps_(1) {
  const Shape stride = call["stride"].integers();
  const Shape dilation = call["dilation"].integers();
  const Shape before = call["before"].integers();
  for (int i = 0; i < std::ssize(stride); ++i) {
    const std::size_t slot = axes_.size() - stride.size() + i;
    const Axis axis = axes_[slot] = {windows.dim(i + 2), cells.dim(i + 2), stride[i]};
    const std::int64_t kernel = call.type("weight").dim(i + 2);
    std::vector<std::array<Reach, 3>> taps;
    for (std::array<Reach, 3> tap : taps_) {
      for (std::int64_t k = 0; k < kernel; ++k) {
        const std::int64_t cell = (k * dilation[i]) - before[i];
        tap[slot] = {cell, steps_inside(cell, axis.stride, axis.windows, axis.cells)};
        taps.push_back(tap);
      }
    }
    taps_ = std::move(taps);
  }
}

}  // namespace rewrite
