#include "passes/balance/groups.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include <range/v3/view/enumerate.hpp>

#include "ir/support/checked.hpp"
#include "passes/balance/equalize.hpp"

namespace rewrite {
namespace {

constexpr double kGroupSteps = 255;
/// A group that the samples hardly stirred still gets this share of the whole range.
constexpr double kLargestFactor = 256;
constexpr std::size_t kMostGroups = 4;
constexpr std::int64_t kMostCutsTried = 36;

/// Accelerators work on 8 or 16 channels at a time, so a cut is at a multiple of that if there are enough.
std::int64_t cut_spacing(std::int64_t channels) {
  if (channels < 32) return channels < 16 ? 1 : 4;
  return channels < 96 ? 8 : 16 * ceil_div(channels, 16 * kMostCutsTried);
}

Profile in_order(const Profile& profile, const Shape& order) {
  Profile ordered;
  ordered.reserve(order.size());
  for (const std::int64_t i : order) ordered.push_back(profile[i]);
  return ordered;
}

/// With zero among them.
Channel bounds_of(std::span<const Channel> group) {
  Channel bounds;
  for (const Channel& each : group)
    bounds = {std::min(bounds.low, each.low), std::max({bounds.high, each.high, each.potential})};
  return bounds;
}

double noise_on_own_grid(std::span<const Channel> group) {
  const Channel bounds = bounds_of(group);
  double noise = 0;
  for (const Channel& each : group) noise += each.noise((bounds.high - bounds.low) / kGroupSteps);
  return noise;
}

/// A way to cut channels into groups.
struct Way {
  double noise = std::numeric_limits<double>::infinity();
  Shape ends;
};

/// The groups that have the least noise, where each counts as `price` more.
Way best_cuts(std::span<const Channel> channels, double price, std::size_t most_groups = kMostGroups) {
  const std::int64_t spacing = cut_spacing(std::ssize(channels));
  const std::int64_t places = ceil_div(std::ssize(channels), spacing);
  const auto end_of = [&](std::int64_t place) { return std::min(place * spacing, std::ssize(channels)); };
  std::vector<Way> ways(places + 1);
  ways.front().noise = 0;
  for (std::size_t group = 0; group < most_groups; ++group) {
    for (std::int64_t last = places; last > 0; --last) {
      for (std::int64_t first = 0; first < last; ++first) {
        const double noise = ways[first].noise + price +
                             noise_on_own_grid(channels.subspan(end_of(first), end_of(last) - end_of(first)));
        if (noise >= ways[last].noise) continue;
        ways[last] = {noise, ways[first].ends};
        ways[last].ends.push_back(end_of(last));
      }
    }
  }
  return ways.back();
}

/// Sorts the channels by reach between the cuts of earlier tables, up and down in turn, so that like ones meet.
void sort_between(const std::set<std::int64_t>& ends, const Profile& profile, Shape& order) {
  std::int64_t first = 0;
  double direction = 1;
  for (const std::int64_t end : ends) {
    std::ranges::stable_sort(order.begin() + first, order.begin() + end, {},
                             [&](std::int64_t i) { return direction * profile[i].likely_reach(); });
    first = end;
    direction = -direction;
  }
}

/// One order of channels for several tables, and the ends of each table's groups in it.
struct Arrangement {
  Shape order;
  std::vector<Shape> cuts;
  double noise = 0;
};

/// Each table sorts the channels within at most `most_groups` groups of each one before it. More serve those better,
/// but scatter the like channels of the next.
Arrangement arranged(const std::vector<const Profile*>& tables, double price, std::size_t most_groups) {
  const std::int64_t channels = std::ssize(*tables.front());
  Arrangement arrangement{counting(channels)};
  std::set<std::int64_t> ends{channels};
  for (const Profile* table : tables) {
    sort_between(ends, *table, arrangement.order);
    const Way way = best_cuts(in_order(*table, arrangement.order), price, most_groups);
    ends.insert(way.ends.begin(), way.ends.end());
  }
  for (const Profile* table : tables) {
    Way way = best_cuts(in_order(*table, arrangement.order), price);
    arrangement.noise += way.noise;
    arrangement.cuts.push_back(std::move(way.ends));
  }
  return arrangement;
}

/// The groups are joined on one grid, so they share the place of zero in it.
void choose_factors(Split& split, std::span<const Profile> profiles) {
  const double before = rounding_noise(profiles, {}, kGroupSteps);
  for (const double below_zero : {0.01, 0.03, 0.06, 0.12, 0.25, 0.5, 0.75}) {
    Remix change;
    for (const std::int64_t size : split.sizes) {
      const Channel bounds = bounds_of(std::span(profiles.front()).subspan(change.factors.size(), size));
      const double range = std::max(-bounds.low / below_zero, bounds.high / (1 - below_zero));
      change.factors.resize(change.factors.size() + size,
                            1 / std::max(range, bounds_of(profiles.front()).reach() / kLargestFactor));
    }
    const double least = std::ranges::min(change.factors);
    for (double& factor : change.factors) factor /= least;
    const double kept = rounding_noise(profiles, change, kGroupSteps) / before;
    if (kept >= split.kept_noise) continue;
    split.kept_noise = kept;
    split.factors = std::move(change.factors);
  }
}

std::vector<OriginId> layers_of(const Graph& graph, const SpaceFinder& finder, const Space& space) {
  const ValueId input = finder.ask("table_input", {space.tables.front().value}).value();
  std::vector<OriginId> layers{graph.origin_id(graph.producer(input))};
  for (const Channels member : space.members) {
    const OriginId layer = graph.origin_id(graph.producer(member.value));
    if (std::ranges::count(layers, layer) == 0) layers.push_back(layer);
  }
  return layers;
}

}  // namespace

Groups::Groups(Graph graph, const Surveyor& surveyor, double least_gain)
    : graph_(std::move(graph)), engine_(surveyor.engine) {
  SpaceFinder finder(graph_, engine_);
  std::vector<Space> spaces;
  for (const Channels seed : finder.seeds()) {
    std::optional<Space> space = finder.find(seed, Change::Groups);
    // Where factors can pass, they have done better than groups would.
    if (space && space->tables.size() == 1 && space->ties.empty() && !finder.find(seed, Change::Scale))
      spaces.push_back(std::move(*space));
  }
  const std::vector<std::vector<Profile>> surveyed = surveyor.survey(graph_, finder, spaces);
  std::map<Channels, std::size_t> positions;
  for (const auto& [i, space] : ranges::views::enumerate(spaces)) {
    if (!surveyed[i].empty()) positions[space.tables.front()] = i;
  }

  for (const auto& [table, unused] : positions) {
    std::optional<Space> sharing = finder.find(table, Change::Order);
    if (!sharing) continue;
    std::vector<std::size_t> members;
    for (const Channels member : sharing->members) {
      if (positions.contains(member)) members.push_back(positions.at(member));
    }
    std::ranges::stable_sort(members, std::greater(),
                             [&](std::size_t i) { return rounding_noise(surveyed[i], {}, kGroupSteps); });
    std::vector<const Profile*> tables;
    tables.reserve(members.size());
    for (const std::size_t i : members) tables.push_back(&surveyed[i].front());
    if (tables.empty()) continue;
    auto [order, cuts, noise] = std::ranges::min(
        {arranged(tables, least_gain, kMostGroups), arranged(tables, least_gain, 2)}, {}, &Arrangement::noise);
    for (const auto& [at, i] : ranges::views::enumerate(members)) {
      Split split{
          .table = spaces[i].tables.front(), .layers = layers_of(graph_, finder, spaces[i]), .order = orders_.size()};
      std::adjacent_difference(cuts[at].begin(), cuts[at].end(), std::back_inserter(split.sizes));
      std::vector<Profile> profiles;
      for (const Profile& profile : surveyed[i]) profiles.push_back(in_order(profile, order));
      if (split.sizes.size() > 1) choose_factors(split, profiles);
      if (!split.factors.empty()) splits_.push_back(std::move(split));
    }
    orders_.emplace_back(std::move(*sharing), std::move(order));
  }
}

Graph Groups::with(std::span<const std::size_t> chosen) const {
  Graph graph = graph_;
  std::set<std::size_t> orders;
  for (const std::size_t i : chosen) orders.insert(splits_[i].order);
  for (const std::size_t i : orders) remix(graph, engine_, orders_[i].first, {.order = orders_[i].second});
  absorb_remixes(graph, engine_);

  // The layers are new now, but the tables are not.
  SpaceFinder finder(graph, engine_);
  std::vector<std::optional<Space>> spaces;
  for (const std::size_t i : chosen) spaces.push_back(finder.find(splits_[i].table, Change::Groups));
  for (const auto& [at, i] : ranges::views::enumerate(chosen)) {
    if (spaces[at]) remix(graph, engine_, *spaces[at], {.factors = splits_[i].factors}, splits_[i].sizes);
  }
  absorb_remixes(graph, engine_);
  return graph;
}

}  // namespace rewrite
