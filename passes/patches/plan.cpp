#include "passes/patches/plan.hpp"

#include <algorithm>
#include <ranges>

#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

constexpr std::array<std::int64_t, 8> kColumnCounts{1, 2, 3, 4, 5, 6, 8, 12};
/// Each patch adds commands, and time in the vendor's compiler.
constexpr std::int64_t kMostPatchesInStage = 160;
/// A band is freed only as a whole.
constexpr std::int64_t kFewestBands = 8;
/// The gaps between bands are scattered, so what is to fit in them takes so many times its size.
constexpr std::int64_t kRoomAmongBands = 2;
constexpr std::size_t kLongestCascade = 16;
/// How much longer layers take that fetch their weights again for each block of outputs.
constexpr double kSlowdownUnbuffered = 1.25;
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

}  // namespace

std::optional<PatchPlanner::Route> PatchPlanner::fill_rows(PatchCosts::Span span, const Shape& bands, Stage stage,
                                                           std::int64_t limit, bool buffers_weights) {
  const Type result = costs_.type_of(span.last);
  const Type source = costs_.type_of(span.first - 1);
  const std::int64_t all_rows = result.dim(kRowAxis);
  const std::int64_t others =
      costs_.live_before(span.first) - (bands.empty() ? 0 : costs_.passes()[span.first - 1].bytes);
  const auto need_of = [&](std::int64_t height) -> const PatchCosts::Need& {
    return costs_.of_row(span, {height, stage.columns, stage.reads_bands, stage.keeps_bands});
  };
  // What is left of the source's bands, once only so many rows of the result are still to come.
  const auto bands_left = [&](std::int64_t rows) -> std::int64_t {
    if (bands.empty() || rows == 0) return 0;
    const std::int64_t source_rows = source.dim(kRowAxis);
    const std::int64_t overlap = ceil_div(std::max<std::int64_t>(need_of(1).source_rows - 1, 0), 2);
    return source.bytes() / source_rows * rows_held(bands, (rows * source_rows / all_rows) + overlap);
  };
  const auto fits = [&](std::int64_t left, std::int64_t height) {
    const PatchCosts::Need& need = need_of(height);
    const std::int64_t work =
        need.bytes.at(buffers_weights ? 1 : 0) * (stage.reads_bands && stage.keeps_bands ? kRoomAmongBands : 1);
    if (!stage.keeps_bands) return others + bands_left(all_rows) + costs_.passes()[span.last].bytes + work <= limit;
    const std::int64_t held = others + (result.bytes() / all_rows * (all_rows - left));
    // The last row frees the source.
    if (height == left && need.only_copy) return held + std::max(*need.only_copy, work - source.bytes()) <= limit;
    return held + bands_left(stage.columns == 1 ? left - height : left) + work <= limit;
  };
  const std::int64_t tallest = ceil_div(all_rows, stage.keeps_bands ? kFewestBands : 1);
  const auto next_height = [&](std::int64_t left) -> std::int64_t {
    if (left <= 2 * tallest && need_of(left).only_copy && fits(left, left)) return left;
    const auto heights = std::views::iota(std::int64_t{1}, std::min(left, tallest) + 1);
    const std::int64_t most =
        std::ranges::partition_point(heights, [&](std::int64_t each) { return fits(left, each); }) - heights.begin();
    return stage.keeps_bands || most == 0 ? most : ceil_div(left, ceil_div(left, most));
  };

  double cycles = 0;
  for (std::int64_t left = all_rows; left > 0; left -= stage.heights.back()) {
    const std::int64_t height = next_height(left);
    if (height == 0 || std::ssize(stage.heights) * stage.columns >= kMostPatchesInStage) return std::nullopt;
    cycles += need_of(height).cycles * (buffers_weights ? 1 : kSlowdownUnbuffered);
    stage.heights.push_back(height);
  }
  if (std::ssize(stage.heights) * stage.columns == 1 || (stage.keeps_bands && stage.heights.size() == 1))
    return std::nullopt;
  return Route{cycles, span.first, !bands.empty(), std::move(stage)};
}

void PatchPlanner::add_stages(std::vector<Routes>& routes, PatchCosts::Span span, std::int64_t limit) {
  for (const bool from_bands : {false, true}) {
    const std::optional<Route>& before = routes[span.first].at(from_bands ? 1 : 0);
    if (!before || (from_bands && costs_.passes()[span.first - 1].last_reader > span.last)) continue;
    const Shape bands = from_bands ? before->stage->heights : Shape();
    for (const std::int64_t columns : kColumnCounts) {
      if (columns > costs_.type_of(span.last).dim(kColumnAxis)) break;
      for (const auto& [keeps_bands, buffers_weights] :
           {std::pair{false, true}, {true, true}, {false, false}, {true, false}}) {
        std::optional<Route> route =
            fill_rows(span, bands, {{}, {}, columns, keeps_bands, from_bands}, limit, buffers_weights);
        if (!route) continue;
        route->cycles += before->cycles;
        keep_cheaper(routes[span.last + 1].at(keeps_bands ? 1 : 0), std::move(*route));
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
  const auto steps = std::views::iota(std::int64_t{0}, ceil_div(most, kLimitStep));
  const auto is_too_small = [&](std::int64_t step) {
    const std::optional<Route> route = routes_within(step * kLimitStep).back().front();
    return !route || route->cycles > kMostSlowdown * plain_cycles;
  };
  return (std::ranges::partition_point(steps, is_too_small) - steps.begin()) * kLimitStep;
}

}  // namespace rewrite
