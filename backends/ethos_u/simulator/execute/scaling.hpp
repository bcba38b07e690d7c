// Fixed-point multiplication, in each of the chips' ways of rounding.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/ethos_u/simulator/operation.hpp"

namespace rewrite::ethos_u::npu {

/// The fewest bits that hold each value, not counting the sign.
[[nodiscard]] int magnitude_bits(std::span<const std::int64_t> values);

/// The product may have any size, but a result beyond 64 bits is an `UnknownCommand`.
[[nodiscard]] std::int64_t rescaled(std::int64_t value, const Scale& scale);
void rescale(std::span<std::int64_t> values, const Scale& scale);

/// A scale for each channel.
class ChannelScaler {
 public:
  explicit ChannelScaler(std::vector<Scale> scales);

  /// The values are those of whole pixels.
  void rescale(std::span<std::int64_t> values) const;

 private:
  std::vector<Scale> scales_;
  /// The same, laid out for vectors, for values of at most `most_bits_`.
  int most_bits_ = 64;
  std::vector<std::int64_t> multipliers_;
  std::vector<std::int64_t> shifts_;
  std::vector<std::int64_t> offsets_;
  std::vector<std::int64_t> negative_offsets_;
};

}  // namespace rewrite::ethos_u::npu
