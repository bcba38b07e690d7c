#include "passes/patches/plan.hpp"

#include <algorithm>
#include <cmath>

#include "ir/support/bisect.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

constexpr std::array<std::int64_t, 8> kColumnCounts{1, 2, 3, 4, 5, 6, 8, 12};
/// Each patch adds commands, and time in the vendor's compiler.
constexpr std::int64_t kMostPatchesInStage = 160;
/// A band is freed only as a whole.
constexpr std::int64_t kFewestBands = 8;
/// The gaps between bands are scattered, so what is to fit in them takes so many times its size.
constexpr double kRoomAmongBands = 1.75;
constexpr std::size_t kLongestCascade = 16;
/// How much longer layers take that fetch their weights again for each block of outputs.
constexpr double kSlowdownUnbuffered = 1.5;
constexpr double kMostSlowdown = 1.5;
constexpr std::int64_t kLimitStep = 256;

/// The rows of the bands that reach above the row `end`. The heights go from the bottom up.
std::int64_t rows_held(const Shape& bands, std::int64_t end) {
  std::int64_t rows = 0;
  for (auto height = bands.rbegin(); height != bands.rend() && rows < end; ++height) rows += *height;
  return rows;
}

void keep_cheaper(auto& best, auto other) {
  if (!best || other.cycles < best->cycles) best = std::move(other);
}

/// Finds the heights of one stage's rows of patches.
class RowFitter {
 public:
  /// `kind` lacks only its height. `bands` are the heights of those that the stage reads.
  RowFitter(PatchCosts& costs, PatchCosts::Span span, PatchCosts::Row kind, const Shape& bands, std::int64_t limit,
            bool buffers_weights)
      : costs_(costs),
        span_(span),
        kind_(kind),
        bands_(bands),
        buffers_weights_(buffers_weights),
        room_(limit - costs.live_before(span.first) + (kind.reads_bands ? costs.passes()[span.first - 1].bytes : 0)),
        rows_(costs.type_of(span.last).dim(kRowAxis)),
        tallest_(ceil_div(rows_, kind.keeps_bands ? kFewestBands : 1)) {}

  /// None if no patches fit.
  [[nodiscard]] Shape heights() const {
    Shape found = kind_.keeps_bands && !kind_.reads_bands ? shrinking() : even();
    const std::int64_t patches = std::ssize(found) * kind_.columns;
    if (patches == 1 || patches > kMostPatchesInStage || (kind_.keeps_bands && found.size() == 1)) found.clear();
    return found;
  }

  [[nodiscard]] double cycles_of(const Shape& heights) const {
    double cycles = 0;
    for (const std::int64_t height : heights) cycles += need_of(height).cycles;
    return cycles * (buffers_weights_ ? 1 : kSlowdownUnbuffered);
  }

 private:
  [[nodiscard]] const PatchCosts::Need& need_of(std::int64_t height) const {
    return costs_.of_row(span_, {height, kind_.columns, kind_.reads_bands, kind_.keeps_bands});
  }

  /// What is left of the source's bands, once only so many rows of the result are still to come.
  [[nodiscard]] std::int64_t bands_left(std::int64_t rows) const {
    if (!kind_.reads_bands || rows == 0) return 0;
    const Type source = costs_.type_of(span_.first - 1);
    const std::int64_t overlap = need_of(1).source_rows / 2;
    return source.bytes() / source.dim(kRowAxis) * rows_held(bands_, (rows * source.dim(kRowAxis) / rows_) + overlap);
  }

  /// Of the next row of patches, when `left` rows of the result are still to come.
  [[nodiscard]] bool fits(std::int64_t left, std::int64_t height) const {
    const PatchCosts::Need& need = need_of(height);
    const std::int64_t work = need.bytes.at(buffers_weights_ ? 1 : 0);
    if (!kind_.keeps_bands) return bands_left(rows_) + costs_.passes()[span_.last].bytes + work <= room_;
    const std::int64_t room = room_ - (costs_.type_of(span_.last).bytes() / rows_ * (rows_ - left));
    if (kind_.reads_bands)
      return bands_left(kind_.columns == 1 ? left - height : left) +
                 std::llround(static_cast<double>(work) * kRoomAmongBands) <=
             room;
    if (height < left || !need.only_copy) return work <= room;
    // The last row frees the source.
    return std::max(*need.only_copy, work - costs_.type_of(span_.first - 1).bytes()) <= room;
  }

  [[nodiscard]] std::int64_t tallest_that_fits(std::int64_t left) const {
    const auto is_too_tall = [&](std::size_t height) { return !fits(left, static_cast<std::int64_t>(height)); };
    return static_cast<std::int64_t>(bisect(0, std::min(left, tallest_) + 1, is_too_tall)) - 1;
  }

  /// While bands pile up beside a whole source, each row is as tall as there is still room for.
  [[nodiscard]] Shape shrinking() const {
    Shape heights;
    for (std::int64_t left = rows_; left > 0; left -= heights.back()) {
      const std::int64_t height = tallest_that_fits(left);
      const bool takes_rest = height < tallest_ && left <= 2 * tallest_ && need_of(left).only_copy && fits(left, left);
      if (heights.emplace_back(takes_rest ? left : height) == 0) return {};
    }
    return heights;
  }

  /// Tensors of one size can take each other's places.
  [[nodiscard]] Shape even() const {
    for (std::int64_t height = tallest_that_fits(rows_); height > 0; --height) {
      height = ceil_div(rows_, ceil_div(rows_, height));
      Shape heights;
      std::int64_t left = rows_;
      while (left > 0 && fits(left, std::min(left, height))) left -= heights.emplace_back(std::min(left, height));
      if (left == 0) return heights;
    }
    return {};
  }

  PatchCosts& costs_;
  PatchCosts::Span span_;
  PatchCosts::Row kind_;
  const Shape& bands_;
  bool buffers_weights_;
  std::int64_t room_;  ///< beside all that stays alive throughout
  std::int64_t rows_;
  std::int64_t tallest_;
};

}  // namespace

void PatchPlanner::add_stages(std::vector<Routes>& routes, PatchCosts::Span span, std::int64_t limit) {
  for (const bool from_bands : {false, true}) {
    const std::optional<Route>& before = routes[span.first].at(from_bands ? 1 : 0);
    if (!before || (from_bands && costs_.passes()[span.first - 1].last_reader > span.last)) continue;
    const Shape bands = from_bands ? before->stage->heights : Shape();
    for (const std::int64_t columns : kColumnCounts) {
      if (columns > costs_.type_of(span.last).dim(kColumnAxis)) break;
      for (const auto& [keeps_bands, buffers_weights] :
           {std::pair{false, true}, {true, true}, {false, false}, {true, false}}) {
        const RowFitter fitter(costs_, span, {0, columns, from_bands, keeps_bands}, bands, limit, buffers_weights);
        const Stage stage{{}, fitter.heights(), columns, keeps_bands, from_bands};
        if (stage.heights.empty()) continue;
        keep_cheaper(routes[span.last + 1].at(keeps_bands ? 1 : 0),
                     Route{before->cycles + fitter.cycles_of(stage.heights), span.first, from_bands, stage});
      }
    }
  }
}

std::vector<PatchPlanner::Routes> PatchPlanner::routes_within(std::int64_t limit) {
  const std::vector<ChipPass>& passes = costs_.passes();
  std::vector<Routes> routes(passes.size() + 1);
  routes.front().front() = Route();
  std::optional<std::size_t> last_too_large;
  for (std::size_t last = 0; last < passes.size(); ++last) {
    auto& [whole, in_bands] = routes[last + 1];
    for (std::size_t first = last; last - first < kLongestCascade; --first) {
      const PatchCosts::Need need = costs_.whole({first, last});
      const std::int64_t room = limit - costs_.live_before(first);
      if (first == last && need.bytes.back() > room) last_too_large = last;
      if (const std::optional<Route>& before = routes[first].front(); before && need.bytes.front() <= room) {
        const double cycles = need.cycles * (need.bytes.back() <= room ? 1 : kSlowdownUnbuffered);
        keep_cheaper(whole, Route{before->cycles + cycles, first});
      }
      if (first == 0 || !costs_.cascades_into_next(first - 1)) break;
    }
    // A stage is of use only around a pass that is too large, or to make bands for one that is about to be.
    const bool feeds_too_large = last + 1 < passes.size() &&
                                 costs_.live_before(last + 1) + costs_.whole({last + 1, last + 1}).bytes.back() > limit;
    if (!feeds_too_large && (!last_too_large || last - *last_too_large > kLongestCascade)) continue;
    for (std::size_t first = costs_.earliest_start(last); first <= (feeds_too_large ? last : *last_too_large); ++first)
      add_stages(routes, {first, last}, limit);
    if (const std::int64_t bytes = costs_.type_of(last).bytes();
        in_bands && costs_.live_before(last + 1) + bytes <= limit)
      keep_cheaper(whole,
                   Route{in_bands->cycles + PatchCosts::cycles_to_copy(static_cast<double>(bytes)), last + 1, true});
  }
  return routes;
}

std::vector<Stage> PatchPlanner::stages_within(std::int64_t bytes) {
  const std::vector<Routes> routes = routes_within(bytes);
  std::vector<Stage> stages;
  if (!routes.back().front()) return stages;
  bool in_bands = false;
  for (std::size_t end = routes.size() - 1; end > 0;) {
    const Route& route = *routes[end].at(in_bands ? 1 : 0);
    if (route.stage) {
      std::vector<NodeId>& nodes = stages.emplace_back(*route.stage).nodes;
      for (std::size_t i = route.from; i < end; ++i)
        std::ranges::copy(costs_.passes()[i].nodes, std::back_inserter(nodes));
    }
    end = route.from;
    in_bands = route.from_bands;
  }
  std::ranges::reverse(stages);
  return stages;
}

std::int64_t PatchPlanner::least_bytes() {
  std::int64_t most = 0;
  double plain_cycles = 0;
  for (std::size_t i = 0; i < costs_.passes().size(); ++i) {
    most = std::max(most, costs_.live_before(i) + costs_.whole({i, i}).bytes.back());
    plain_cycles += costs_.whole({i, i}).cycles;
  }
  const auto suffices = [&](std::size_t steps) {
    const std::optional<Route> route = routes_within(static_cast<std::int64_t>(steps) * kLimitStep).back().front();
    return route && route->cycles <= kMostSlowdown * plain_cycles;
  };
  return static_cast<std::int64_t>(bisect(0, ceil_div(most, kLimitStep), suffices)) * kLimitStep;
}

}  // namespace rewrite
