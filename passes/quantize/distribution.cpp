#include "passes/quantize/distribution.hpp"

#include <algorithm>
#include <cmath>

#include "ir/eval/summary.hpp"

namespace rewrite {
namespace {

/// Smaller values than 2 to this power share a bin, so that the inverse of its width is a float.
constexpr int kLeastExponent = -100;

constexpr std::size_t kExamples = 1024;

void extend(Tail& tail, const Reach& sample) {
  tail.reach = {std::max(tail.reach.furthest, sample.furthest), tail.reach.masked || sample.masked};
  tail.sum += sample.most();
  tail.sum_of_squares += sample.most() * sample.most();
}

}  // namespace

Extent Extent::of(std::span<const float> values) {
  const ValueRange range = range_of(values, kMaskMagnitude);
  Extent extent{{-range.low, range.exceeds_below}, {range.high, range.exceeds_above}};
  extent.whole = std::all_of(values.begin(), values.end(), [](float value) { return value == std::trunc(value); });
  extent.examples.resize(std::min(values.size(), kExamples));
  for (std::size_t i = 0; i < extent.examples.size(); ++i) {
    extent.examples[i] = values[i * values.size() / extent.examples.size()];
  }
  return extent;
}

Histogram::Histogram(std::span<const float> values, const Extent& extent) {
  const double most = std::max(extent.below.most(), extent.above.most());
  if (most == 0) return;
  exponent_ = std::max(std::ilogb(most) + 1, kLeastExponent);
  counts_.resize(2 * kBins);
  count_magnitudes(values, kMaskMagnitude, static_cast<float>(1 / bin_width()), counts_);
}

void Histogram::merge(Histogram other) {
  if (counts_.empty()) std::swap(*this, other);
  if (other.counts_.empty()) return;
  widen_to(other.exponent_);
  other.widen_to(exponent_);
  for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
}

void Histogram::widen_to(int exponent) {
  if (exponent <= exponent_) return;
  const int shift = std::min(exponent - exponent_, 30);
  std::vector<std::uint64_t> wider(counts_.size());
  for (const int side : {0, kBins}) {
    for (int bin = 0; bin < kBins; ++bin) wider[side + (bin >> shift)] += counts_[side + bin];
  }
  counts_ = std::move(wider);
  exponent_ = exponent;
}

double Histogram::bin_width() const { return std::ldexp(1.0 / kBins, exponent_); }

std::span<const std::uint64_t> Histogram::side(bool above) const {
  if (counts_.empty()) return {};
  return std::span(counts_).subspan(above ? kBins : 0, kBins);
}

void Distribution::add(const Extent& sample) {
  extend(below, sample.below);
  extend(above, sample.above);
  whole = whole && sample.whole;
  if (examples.size() < kExamples) examples.insert(examples.end(), sample.examples.begin(), sample.examples.end());
  ++samples;
}

}  // namespace rewrite
