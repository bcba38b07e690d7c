#include "passes/quantize/table_grid.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rewrite {
namespace {

/// Scales are tried up to a quarter larger, in this many steps.
constexpr double kMostCoarsening = 1.25;
constexpr int kScalesTried = 64;
/// By chance alone, some scale suits the examples a little better. So the squared error has to fall by this factor,
constexpr double kClearGain = 1.5;
/// on top of this much, in squared steps of the result, that no input grid can remove.
constexpr double kUnavoidableError = 0.5;
/// An error that is spread over more values than this is the same on any nearby grid,
constexpr double kFewValues = 64;
/// unless the function is so steep that it exceeds this many squared steps.
constexpr double kSteepError = 4;
/// Enough to find the edge of a domain as exactly as a float can say it.
constexpr int kBisections = 32;

using Values = Tables::Values;

/// The distinct values among the examples, in order, with the share of the data that each stands for.
struct Examples {
  Values values;
  std::vector<double> shares;
};

Examples examples_of(const Distribution& seen) {
  Values sorted = seen.examples;
  std::erase_if(sorted, [](float value) { return !(std::abs(value) < kMaskMagnitude); });
  if (sorted.empty()) return {};
  std::sort(sorted.begin(), sorted.end());

  Examples examples;
  const auto add = [&](float value, double count) {
    if (examples.values.empty() || examples.values.back() != value) {
      examples.values.push_back(value);
      examples.shares.push_back(0);
    }
    examples.shares.back() += 1 / count;
  };
  // The extremes may be rare, but a function is often steepest there.
  const auto picked = static_cast<double>(sorted.size());
  double all = 0;
  for (const bool above : {false, true}) {
    const std::span<const std::uint64_t> counts = seen.histogram.side(above);
    all += static_cast<double>(std::reduce(counts.begin(), counts.end()));
  }
  const auto least = static_cast<float>(-seen.below.reach.furthest);
  const auto most = static_cast<float>(seen.above.reach.furthest);
  if (least < sorted.front()) add(least, std::max(all, picked));
  for (const float value : sorted) add(value, picked);
  if (most > sorted.back()) add(most, std::max(all, picked));
  return examples;
}

/// How far from `inside` towards `outside` all functions are defined. A table repeats that value beyond.
float edge_of_domain(const Tables& tables, float inside, float outside) {
  const auto is_defined = [&](float input) {
    const std::vector<Values> results = tables.at({input});
    return std::none_of(results.begin(), results.end(), [](const Values& result) { return std::isnan(result[0]); });
  };
  if (is_defined(outside) || !is_defined(inside)) return outside;
  for (int i = 0; i < kBisections; ++i) {
    const float middle = std::midpoint(inside, outside);
    (is_defined(middle) ? inside : outside) = middle;
  }
  return inside;
}

/// What the grid of a function's result will hold.
Bounds reach_of(const Values& results) {
  Bounds bounds{0, 0};
  for (const double result : results) {
    if (std::isfinite(result)) bounds = {std::max(bounds.below, -result), std::max(bounds.above, result)};
  }
  return bounds;
}

class Fitter {
 public:
  Fitter(const Grid& grid, const Tables& tables, Examples examples)
      : usual_(grid),
        tables_(tables),
        examples_(std::move(examples)),
        wanted_(tables.at(examples_.values)),
        lowest_(edge_of_domain(tables, least(), least() - static_cast<float>(grid.scale))),
        highest_(edge_of_domain(tables, most(), most() + static_cast<float>(grid.scale))) {
    for (const Values& results : wanted_) reaches_.push_back(reach_of(results));
  }

  [[nodiscard]] Grid best() const {
    const bool jumps = tables_.jump();
    // A 16-bit table interpolates, and a coarser grid may bring in a pole that it can't follow.
    if (!jumps && usual_.codes.dtype != DType::I8) return kept_from_pole();
    if (!jumps && !may_gain()) return usual_;
    Grid start = usual_;
    start.in_place_of_zero = typical_near_zero();
    if (kClearGain * cost(start) > cost(usual_)) start = usual_;

    Grid best = start;
    double least_cost = cost(start) / (jumps ? 1 : kClearGain);
    for (const double scale : scales()) {
      Grid tried = start;
      tried.scale = static_cast<float>(scale);
      if (const double found = cost(tried); found < least_cost) {
        least_cost = found;
        best = tried;
      }
    }
    return best;
  }

 private:
  [[nodiscard]] float least() const { return examples_.values.front(); }
  [[nodiscard]] float most() const { return examples_.values.back(); }

  /// Earlier roundings turn small values into zero. A symmetric grid has room for what a logarithm then makes of them,
  /// far below all that it should give, so zero is read as half of the least value, or as one step.
  [[nodiscard]] Grid kept_from_pole() const {
    Grid grid = usual_;
    if (least() <= 0) return grid;
    const auto floor = static_cast<float>(std::min(least() / 2.0, usual_.scale));
    const std::vector<Values> got = tables_.at({0, floor});
    for (std::size_t table = 0; table < got.size(); ++table) {
      const auto [below, above] = reaches_[table];
      if (!(std::abs(got[table][0] - got[table][1]) <= (below + above) / kInt8Codes.steps()))
        grid.in_place_of_zero = floor;
    }
    return grid;
  }

  [[nodiscard]] Values rounded_to(const Grid& grid) const {
    const auto inverse = static_cast<float>(1 / grid.scale);
    const auto first = static_cast<float>(grid.codes.min - grid.zero);
    const auto last = static_cast<float>(grid.codes.max - grid.zero);
    Values values = examples_.values;
    for (float& value : values) {
      const float steps = std::clamp(std::nearbyint(value * inverse), first, last);
      value = static_cast<float>(steps == 0 ? grid.in_place_of_zero : steps * grid.scale);
      value = std::clamp(value, lowest_, highest_);
    }
    return values;
  }

  /// What each example adds to the mean squared error, in steps of the results.
  [[nodiscard]] std::vector<double> errors(const Grid& grid) const {
    const std::vector<Values> got = tables_.at(rounded_to(grid));
    std::vector<double> errors(examples_.values.size());
    for (std::size_t table = 0; table < got.size(); ++table) {
      const auto [below, above] = reaches_[table];
      const double step = (below + above) / grid.codes.steps();
      for (std::size_t i = 0; step > 0 && i < errors.size(); ++i) {
        if (!std::isfinite(wanted_[table][i])) continue;
        const double result = std::isnan(got[table][i]) ? 0 : std::clamp<double>(got[table][i], -below, above);
        errors[i] += examples_.shares[i] * std::pow((result - wanted_[table][i]) / step, 2);
      }
    }
    return errors;
  }

  /// Values that no sample held pay for a coarser grid, however well it suits the examples.
  [[nodiscard]] double cost(const Grid& grid) const {
    const std::vector<double> each = errors(grid);
    return std::accumulate(each.begin(), each.end(), 0.0) +
           (kUnavoidableError * std::pow(grid.scale / usual_.scale, 2));
  }

  /// False for most activations of a network, which are spared the search.
  [[nodiscard]] bool may_gain() const {
    const std::vector<double> each = errors(usual_);
    const double error = std::accumulate(each.begin(), each.end(), 0.0);
    if (error + kUnavoidableError < kClearGain * kUnavoidableError) return false;
    return error > kSteepError || error < kFewValues * *std::max_element(each.begin(), each.end());
  }

  /// If the grid ends at zero and no value does, the median of those that round to it. Otherwise zero.
  [[nodiscard]] double typical_near_zero() const {
    if (usual_.codes.is_symmetric() || (least() <= 0 && most() >= 0)) return 0;
    Values near = examples_.values;
    std::erase_if(near, [&](float value) { return std::abs(value) > usual_.scale / 2; });
    return near.empty() ? 0 : near[near.size() / 2];
  }

  /// Evenly spaced ones, and those that put an extreme on a code, as a clamped or evenly spaced input needs. The finest
  /// has a whole cell for each code, where the usual one has half a cell at either end.
  [[nodiscard]] std::vector<double> scales() const {
    const double finest = usual_.scale * usual_.codes.steps() / (usual_.codes.steps() + 1.5);
    const double coarsest = usual_.scale * kMostCoarsening;
    std::vector<double> scales;
    for (int i = 1; i <= kScalesTried; ++i) scales.push_back(std::lerp(usual_.scale, coarsest, 1.0 * i / kScalesTried));
    for (const double extreme : {std::abs(least()), std::abs(most())}) {
      const double most_steps = std::floor(extreme / finest);
      for (int i = 0; i < kScalesTried && (most_steps - i) * coarsest > extreme; ++i) {
        scales.push_back(extreme / (most_steps - i));
      }
    }
    return scales;
  }

  Grid usual_;
  const Tables& tables_;
  Examples examples_;
  std::vector<Values> wanted_;   ///< by table
  std::vector<Bounds> reaches_;  ///< likewise
  float lowest_;                 ///< the least input that the tables tell apart
  float highest_;
};

}  // namespace

Grid fitted_to_tables(const Grid& grid, const Tables& tables, const Distribution& seen) {
  Examples examples = examples_of(seen);
  return examples.values.empty() ? grid : Fitter(grid, tables, std::move(examples)).best();
}

}  // namespace rewrite
