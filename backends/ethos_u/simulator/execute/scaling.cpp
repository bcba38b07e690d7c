#include "backends/ethos_u/simulator/execute/scaling.hpp"

#include <bit>

#include "backends/ethos_u/simulator/faults.hpp"
#include "ir/eval/vectors.hpp"

namespace rewrite::ethos_u::npu {
namespace {

using WideInteger = __int128;

/// What is added to the product before the shift, for a value that isn't negative and for one that is.
struct RoundingOffsets {
  WideInteger positive;
  WideInteger negative;
};

RoundingOffsets rounding_offsets(const Scale& scale) {
  const WideInteger unit = WideInteger{1} << scale.shift;
  const WideInteger half = unit / 2;
  const WideInteger nudge =
      scale.shift > scale.first_rounding_bit ? (WideInteger{1} << scale.first_rounding_bit) / 2 : 0;
  switch (scale.rounding) {
    case Rounding::Double: return {half + nudge, half - nudge};
    case Rounding::HalfUp: return {half, half};
    case Rounding::DoubleUp: return {half + nudge, half + nudge};
    case Rounding::HalfAway: return {half, (unit - 1) / 2};
    case Rounding::TowardZero:
      return scale.multiplier < 0 ? RoundingOffsets{unit - 1, 0} : RoundingOffsets{0, unit - 1};
    case Rounding::Down: break;
  }
  return {0, 0};
}

/// The most bits in a value with which the product and its offset fit 64; negative if none does.
int bits_for_narrow_product(const Scale& scale) {
  constexpr int kMostBits = 62;
  if (scale.shift > kMostBits) return -1;
  return kMostBits - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::abs(scale.multiplier))));
}

}  // namespace

int magnitude_bits(std::span<const std::int64_t> values) {
  return vectorized([values] {
    std::uint64_t all = 0;
    for (const std::int64_t value : values) all |= value ^ (value >> 63);
    return static_cast<int>(std::bit_width(all));
  });
}

std::int64_t rescaled(std::int64_t value, const Scale& scale) {
  const auto [positive, negative] = rounding_offsets(scale);
  const WideInteger result =
      ((WideInteger{value} * scale.multiplier) + (value < 0 ? negative : positive)) >> scale.shift;
  if (result < INT64_MIN || result > INT64_MAX) throw unknown("a scaled value beyond 64 bits");
  return static_cast<std::int64_t>(result);
}

void rescale(std::span<std::int64_t> values, const Scale& scale) {
  if (scale.is_identity()) return;
  if (magnitude_bits(values) > bits_for_narrow_product(scale)) {
    for (std::int64_t& value : values) value = rescaled(value, scale);
    return;
  }
  const RoundingOffsets offsets = rounding_offsets(scale);
  vectorized([&] {
    const auto positive = static_cast<std::int64_t>(offsets.positive);
    const auto negative = static_cast<std::int64_t>(offsets.negative);
    const std::int64_t multiplier = scale.multiplier;
    const int shift = scale.shift;
    for (std::int64_t& value : values) value = ((value * multiplier) + (value < 0 ? negative : positive)) >> shift;
  });
}

ChannelScaler::ChannelScaler(std::vector<Scale> scales) : scales_(std::move(scales)) {
  for (const Scale& scale : scales_) {
    const auto [positive, negative] = rounding_offsets(scale);
    most_bits_ = std::min(most_bits_, bits_for_narrow_product(scale));
    multipliers_.push_back(scale.multiplier);
    shifts_.push_back(scale.shift);
    offsets_.push_back(static_cast<std::int64_t>(positive));
    negative_offsets_.push_back(static_cast<std::int64_t>(negative));
  }
}

void ChannelScaler::rescale(std::span<std::int64_t> values) const {
  const std::size_t depth = scales_.size();
  if (magnitude_bits(values) > most_bits_) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = rescaled(values[i], scales_[i % depth]);
    return;
  }
  vectorized([&] {
    for (std::size_t first = 0, count = depth; first < values.size(); first += count) {
      std::int64_t* const pixel = &values[first];
      for (std::size_t c = 0; c < count; ++c) {
        const std::int64_t positive = offsets_[c];
        const std::int64_t negative = negative_offsets_[c];
        pixel[c] = ((pixel[c] * multipliers_[c]) + (pixel[c] < 0 ? negative : positive)) >> shifts_[c];
      }
    }
  });
}

}  // namespace rewrite::ethos_u::npu
