#include "ir/eval/summary.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "ir/eval/vectors.hpp"

namespace rewrite {
namespace {

/// Turns a float's bits into an integer of the same order, and back. Compilers vectorize the minimum only of integers.
std::int32_t ordered(std::int32_t bits) { return bits ^ ((bits >> 31) & INT32_MAX); }

/// With NaNs outermost.
ValueRange range_of_all(std::span<const float> values, float limit) {
  return vectorized([=] {
    std::int32_t low = ordered(std::bit_cast<std::int32_t>(limit));
    std::int32_t high = ordered(std::bit_cast<std::int32_t>(-limit));
    for (const float value : values) {
      const std::int32_t rank = ordered(std::bit_cast<std::int32_t>(value));
      low = rank < low ? rank : low;
      high = rank > high ? rank : high;
    }
    return ValueRange{std::bit_cast<float>(ordered(low)), std::bit_cast<float>(ordered(high))};
  });
}

// Adding to one counter twice in a row stalls. So neighbours, which are often alike, have counters of their own, and
// what is left out, often half of all values, is spread over spare bins.
constexpr std::int32_t kCopies = 4;
constexpr std::int32_t kSpare = 32;

/// The counter for each value.
[[gnu::always_inline]] inline void find_places(std::span<const float> block, float limit, float bins_per_unit,
                                               std::int32_t bins, std::int32_t* __restrict out) {
  const auto limit_bits = std::bit_cast<std::int32_t>(limit);
  const auto size = static_cast<std::int32_t>(block.size());
  // Masks stand in for conditions, which would keep the loop from being vectorized.
  for (std::int32_t i = 0; i < size; ++i) {
    const auto bits = std::bit_cast<std::int32_t>(block[i]);
    const std::int32_t magnitude = bits & INT32_MAX;
    const std::int32_t counted = ((magnitude - limit_bits) & -magnitude) >> 31;
    const auto bin = static_cast<std::int32_t>(std::bit_cast<float>(magnitude & counted) * bins_per_unit);
    const std::int32_t place = ((bin + (~(bits >> 31) & (bins / 2))) * kCopies) + (i & (kCopies - 1));
    out[i] = (place & counted) | (((bins * kCopies) + (i & (kSpare - 1))) & ~counted);
  }
}

}  // namespace

ValueRange range_of(std::span<const float> values, float limit) {
  if (const ValueRange all = range_of_all(values, limit); all.low > -limit && all.high < limit) return all;
  ValueRange range{limit, -limit};
  for (const float value : values) {
    if (std::abs(value) < limit) {
      range.low = std::min(range.low, value);
      range.high = std::max(range.high, value);
    } else if (!std::isnan(value)) {
      (value < 0 ? range.exceeds_below : range.exceeds_above) = true;
    }
  }
  return range;
}

void count_magnitudes(std::span<const float> values, float limit, float bins_per_unit,
                      std::span<std::uint64_t> counts) {
  constexpr std::size_t kBlock = 1024;
  const auto bins = static_cast<std::int32_t>(counts.size());
  std::vector<std::uint32_t> copies((counts.size() * kCopies) + kSpare);  // no tensor has 2^34 floats
  std::array<std::int32_t, kBlock> places;
  while (!values.empty()) {
    const std::span<const float> block = values.first(std::min(kBlock, values.size()));
    values = values.subspan(block.size());
    vectorized([&] { find_places(block, limit, bins_per_unit, bins, places.data()); });
#pragma GCC unroll 4
    for (std::size_t i = 0; i < block.size(); ++i) ++copies[places[i]];
  }
  for (std::size_t bin = 0; bin < counts.size(); ++bin) {
    for (std::size_t copy = 0; copy < kCopies; ++copy) counts[bin] += copies[(bin * kCopies) + copy];
  }
}

}  // namespace rewrite
