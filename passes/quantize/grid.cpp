#include "passes/quantize/grid.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace rewrite {
namespace {

/// With smaller scales, the factors between one scale and the next would leave the range of a rescale.
constexpr double kLeastScale = 0x1p-20;
/// For a tensor that was zero throughout, any scale is exact.
constexpr double kScaleOfZeros = 0x1p-12;
/// What a mask of zeros and infinities holds in place of infinity: far more than the spread of attention scores, and
/// little enough that they keep their precision in the sum.
constexpr double kMaskValue = 1024;

/// Bounds are tried in steps of 1/kFullReach of the largest value seen, from a quarter of it to twice as much.
constexpr int kFullReach = 64;
constexpr int kLeastReach = kFullReach / 4;
constexpr int kMostReach = 2 * kFullReach;

/// Clipping errors all point one way, so they don't average out in later layers as rounding errors do.
constexpr double kClippingWeight = 4;
/// A value of fewer steps than this may be off by more than 3%.
constexpr double kLeastRelativeSteps = 16;

/// The scale of a Gumbel distribution, which maxima follow, over its standard deviation.
constexpr double kGumbelScale = 0.78;

/// The squared error in one sample that each candidate for a bound causes, on one side of zero.
class Side {
 public:
  Side(std::span<const Demand> demands, bool above) : above_(above) {
    for (const Demand& demand : demands) {
      reach_ = std::max(reach_, reach_of(demand));
      masked_ = masked_ || tail_of(demand).reach.masked;
    }
    for (const Demand& demand : demands) {
      add_clipping(demand);
      add_unseen(demand);
    }
  }

  [[nodiscard]] double reach() const { return reach_; }
  [[nodiscard]] bool is_masked() const { return masked_; }
  /// How many values in a sample have to be rounded.
  [[nodiscard]] double count() const { return count_; }
  [[nodiscard]] double bound(int candidate) const { return reach_ * candidate / kFullReach; }
  [[nodiscard]] double error(int candidate) const { return errors_[candidate]; }

 private:
  [[nodiscard]] const Tail& tail_of(const Demand& demand) const {
    return above_ ? demand.distribution->above : demand.distribution->below;
  }
  [[nodiscard]] double useful(const Demand& demand) const { return above_ ? demand.useful.above : demand.useful.below; }
  [[nodiscard]] double reach_of(const Demand& demand) const {
    return std::min(tail_of(demand).reach.most(), useful(demand));
  }

  void add_clipping(const Demand& demand) {
    const Histogram& histogram = demand.distribution->histogram;
    const std::span<const std::uint64_t> counts = histogram.side(above_);
    const auto samples = static_cast<double>(demand.distribution->samples);
    count_ += static_cast<double>(std::reduce(counts.begin(), counts.end())) / samples;
    const double width = histogram.bin_width();
    const auto outer_edge = [&](std::size_t bins) {
      return std::min(static_cast<double>(bins) * width, reach_of(demand));
    };

    // The count, sum and sum of squares of the values beyond the bound, as that moves inward.
    std::array<double, 3> beyond{};
    std::size_t bins = counts.size();
    for (int candidate = kFullReach; candidate >= kLeastReach; --candidate) {
      const double at = bound(candidate);
      for (; bins > 0 && outer_edge(bins) > at; --bins) {
        const double weight = static_cast<double>(counts[bins - 1]) / samples;
        const double value = outer_edge(bins);
        beyond = {beyond[0] + weight, beyond[1] + (weight * value), beyond[2] + (weight * value * value)};
      }
      errors_[candidate] += kClippingWeight * (beyond[2] - (2 * at * beyond[1]) + (at * at * beyond[0]));
      if (!demand.may_clip && beyond[0] > 0) errors_[candidate] = std::numeric_limits<double>::infinity();
    }
  }

  /// After n samples, the next sets a record once in n + 1 times, by an amount that falls off exponentially.
  void add_unseen(const Demand& demand) {
    const Tail& tail = tail_of(demand);
    const auto samples = static_cast<double>(demand.distribution->samples);
    if (samples < 2 || useful(demand) <= tail.reach.most()) return;
    const double variance = (tail.sum_of_squares - (tail.sum * tail.sum / samples)) / (samples - 1);
    if (variance <= 0) return;
    const double excess = kGumbelScale * std::sqrt(variance);
    for (int candidate = kLeastReach; candidate <= kMostReach; ++candidate) {
      const double room = std::min(bound(candidate), useful(demand)) - tail.reach.most();
      const double squared = room >= 0 ? 2 * excess * excess * std::exp(-room / excess)
                                       : ((excess - room) * (excess - room)) + (excess * excess);
      errors_[candidate] += squared / (samples + 1);
    }
  }

  bool above_;
  bool masked_ = false;
  double reach_ = 0;
  double count_ = 0;
  std::array<double, kMostReach + 1> errors_{};
};

double step_within(const Bounds& bounds, const Codes& codes) {
  const double span = codes.is_symmetric() ? 2 * std::max(bounds.below, bounds.above) : bounds.below + bounds.above;
  return span / codes.steps();
}

Bounds least_error_bounds(const Side& below, const Side& above, const Codes& codes) {
  Bounds best{below.reach(), above.reach()};
  double least = std::numeric_limits<double>::infinity();
  for (int low = kLeastReach; low <= kMostReach; ++low) {
    for (int high = kLeastReach; high <= kMostReach; ++high) {
      const Bounds bounds{below.bound(low), above.bound(high)};
      const double step = step_within(bounds, codes);
      const double error = ((below.count() + above.count()) * step * step / 12) + below.error(low) + above.error(high);
      if (error < least) {
        least = error;
        best = bounds;
      }
    }
  }
  return best;
}

/// The finest step from `least` on that gives back each integer up to `most`. A whole number of steps to the unit is
/// not enough: as floats, 41 times 1/41 is less than 1. A power of two always is.
double step_for_integers(double least, double most) {
  for (auto per_unit = static_cast<int>(1 / least);; --per_unit) {
    const auto step = static_cast<float>(1.0 / per_unit);
    int whole = 1;
    while (whole <= most && static_cast<float>(whole * per_unit) * step == static_cast<float>(whole)) ++whole;
    if (whole > most) return step;
  }
}

Grid grid_of(double step, double below, const Codes& codes) {
  const double scale = static_cast<float>(step == 0 ? kScaleOfZeros : std::max(step, kLeastScale));
  if (codes.is_symmetric()) return {scale, 0, codes};
  return {scale, std::min<std::int64_t>(codes.min + std::llround(below / scale), codes.max), codes};
}

}  // namespace

bool keeps_relative_precision(const Distribution& positive, const Codes& codes) {
  return -positive.below.reach.furthest * codes.steps() >= kLeastRelativeSteps * positive.above.reach.most();
}

Grid choose_grid(std::span<const Demand> demands, const Codes& codes, RangeMethod method, double headroom) {
  const Side below(demands, false);
  const Side above(demands, true);
  Bounds bounds{below.reach(), above.reach()};
  if (bounds.below + bounds.above == 0) {
    bounds = {below.is_masked() ? kMaskValue : 0, above.is_masked() ? kMaskValue : 0};
  }
  const double full_step = step_within(bounds, codes);
  const bool whole = std::all_of(demands.begin(), demands.end(), [](const Demand& demand) {
    return demand.distribution->whole && std::isinf(demand.useful.below) && std::isinf(demand.useful.above);
  });
  if (whole && full_step > 0 && full_step <= 1) {
    return grid_of(step_for_integers(full_step, std::max(bounds.below, bounds.above)), bounds.below, codes);
  }
  if (method == RangeMethod::Histogram && below.count() + above.count() > 0) {
    bounds = least_error_bounds(below, above, codes);
  }
  for (const Demand& demand : demands) {
    bounds.below =
        std::max(bounds.below, std::min(headroom * demand.distribution->below.reach.most(), demand.useful.below));
    bounds.above =
        std::max(bounds.above, std::min(headroom * demand.distribution->above.reach.most(), demand.useful.above));
  }
  return grid_of(step_within(bounds, codes), bounds.below, codes);
}

}  // namespace rewrite
