// The order in which a chip consumes the weights of a kernel.
#pragma once

#include <compare>
#include <cstdint>
#include <variant>

namespace rewrite::ethos_u::npu {

struct KernelShape {
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::int64_t inputs = 1;  ///< 1 if it is depthwise
  std::int64_t outputs = 1;
  bool is_depthwise = false;

  [[nodiscard]] std::int64_t taps() const { return height * width; }
  auto operator<=>(const KernelShape&) const = default;
};

/// The U55's and the U65's. The cores take the output channels in turns.
struct U55Order {
  std::int64_t output_group = 0;  ///< the outputs that are computed at once
  bool is_kernel_first = false;   ///< whether a few inputs go through all taps before the next few start

  auto operator<=>(const U55Order&) const = default;
};

struct U85Order {
  std::int64_t output_unit = 0;  ///< the outputs of a microblock
  std::int64_t input_unit = 0;   ///< the inputs for each tap
  std::int64_t input_run = 0;    ///< the inputs that lie side by side
  std::int64_t tap_gap = 0;      ///< the fillers after each group of taps
  std::int64_t row_phases = 1;   ///< taps are sorted by their remainders modulo these
  std::int64_t column_phases = 1;
  bool is_fast = false;  ///< whether all cores share one stream in the fast format

  auto operator<=>(const U85Order&) const = default;
};

/// The outer loops are the same on all chips: blocks of outputs, blocks of inputs, and then parts of the kernel.
struct WeightLayout {
  KernelShape shape;
  std::int64_t cores = 1;
  std::int64_t output_block = 0;
  std::int64_t input_block = 0;
  std::int64_t subkernel_height = 0;
  std::int64_t subkernel_width = 0;
  std::int64_t tap_group = 1;  ///< the taps of a subkernel are padded to a multiple of this
  std::variant<U55Order, U85Order> order;

  [[nodiscard]] bool is_fast() const {
    return std::holds_alternative<U85Order>(order) && std::get<U85Order>(order).is_fast;
  }
  auto operator<=>(const WeightLayout&) const = default;
};

}  // namespace rewrite::ethos_u::npu
