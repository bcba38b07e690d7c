// A convolution's weights, in the order in which the simulator multiplies by them.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/ethos_u/simulator/weights/layout.hpp"
#include "ir/support/checked.hpp"

namespace rewrite::ethos_u::npu {

/// The loops are: groups of outputs, taps, pairs of inputs, the outputs of the group, and the pair. A depthwise kernel
/// has single inputs for pairs. Zeros fill the last group and the last pair.
class Kernel {
 public:
  static constexpr std::int64_t kGroup = 16;

  /// All zeros. No weight will be further from zero than `magnitude`.
  Kernel(const KernelShape& shape, std::int64_t magnitude)
      : shape_(shape),
        magnitude_(magnitude),
        tap_size_(kGroup * (shape.is_depthwise ? 1 : 2 * ceil_div(shape.inputs, 2))),
        weights_(groups() * shape.taps() * tap_size_) {}

  [[nodiscard]] const KernelShape& shape() const { return shape_; }
  [[nodiscard]] std::int64_t magnitude() const { return magnitude_; }
  [[nodiscard]] std::int64_t size() const { return std::ssize(weights_); }
  [[nodiscard]] std::int64_t groups() const { return ceil_div(shape_.outputs, kGroup); }
  [[nodiscard]] const std::int16_t* group(std::int64_t index) const {
    return weights_.data() + (index * shape_.taps() * tap_size_);
  }

  /// Sets the weights of `count` inputs from `input` on.
  template <typename T>
  void set(std::int64_t output, std::int64_t tap, std::int64_t input, const T* weights, std::int64_t count) {
    const std::int64_t lane = output % kGroup * (shape_.is_depthwise ? 1 : 2);
    std::int16_t* const first = &weights_[(((output / kGroup * shape_.taps()) + tap) * tap_size_) + lane];
    for (std::int64_t i = input; i < input + count; ++i) {
      first[((i >> 1) * 2 * kGroup) + (i & 1)] = static_cast<std::int16_t>(*weights++);
    }
  }

 private:
  KernelShape shape_;
  std::int64_t magnitude_;
  std::int64_t tap_size_;
  std::vector<std::int16_t> weights_;
};

}  // namespace rewrite::ethos_u::npu
