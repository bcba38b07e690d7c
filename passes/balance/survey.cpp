#include "passes/balance/survey.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <mutex>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/compute.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/support/os/parallel.hpp"
#include "passes/accuracy/gradients.hpp"

namespace rewrite {
namespace {

/// Of a channel's spread: how far beyond what the samples show it is taken to reach, at least.
constexpr double kLeastSurprise = 0.3;

/// Calls `visit(channel, first, count)` for each run of elements that belong to one channel.
template <typename Visit>
void for_each_channel_run(const Tensor& tensor, std::int64_t axis, Profile& profile, const Visit& visit) {
  const AroundAxis around(tensor.shape(), axis);
  for (std::int64_t outer = 0; outer < around.outer; ++outer) {
    for (std::int64_t i = 0; i < around.size; ++i)
      visit(profile[i], ((outer * around.size) + i) * around.inner, around.inner);
  }
}

void measure_ranges(const Graph& graph, const Samples& samples, std::span<const Channels> subjects,
                    std::span<Profile> profiles) {
  std::multimap<ValueId, std::size_t> positions;
  for (const auto& [i, subject] : ranges::views::enumerate(subjects)) positions.emplace(subject.value, i);
  std::vector<std::mutex> guards(subjects.size());
  const auto widen = [&](ValueId value, const Tensor& tensor) {
    for (auto [entry, end] = positions.equal_range(value); entry != end; ++entry) {
      const std::size_t i = entry->second;
      const std::scoped_lock lock(guards[i]);
      for_each_channel_run(tensor, subjects[i].axis, profiles[i], [&](Channel& channel, auto first, auto count) {
        auto [low, high] = std::pair<float, float>(channel.low, channel.high);
        for (const float element : tensor.data<float>().subspan(first, count)) {
          low = std::min(low, element);
          high = std::max(high, element);
        }
        std::tie(channel.low, channel.high) = std::pair(low, high);
      });
    }
  };
  parallel_for(static_cast<std::int64_t>(samples.count),
               [&](std::int64_t i) { (void)evaluate(graph, samples.at(i), widen); });
}

/// Adds to each rung the product of the gradient with the errors of rounding to its step.
void add_errors(std::span<const float> elements, std::span<const float> gradient, Channel& channel) {
  // Adding this leaves no bits after the point. The rungs and the weight fill two vectors of four.
  constexpr float kRounder = 0x1.8p23F;
  constexpr std::size_t kLanes = 8;
  std::array<float, kLanes> per_step{};
  for (std::size_t rung = 0; rung < Channel::kRungs; ++rung)
    per_step[rung] = static_cast<float>(std::ldexp(1 / channel.reach(), 2 * (static_cast<int>(rung) - 1)));
  std::array<float, kLanes> sums{};
  float weight = 0;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const float steps = elements[i] * per_step[lane];
      sums[lane] += (steps + kRounder - kRounder - steps) * gradient[i];
    }
    weight += gradient[i] * gradient[i];
  }
  channel.weight += weight;
  for (std::size_t rung = 0; rung < Channel::kRungs && channel.reach() > 0; ++rung)
    channel.ladder[rung] += sums[rung] / per_step[rung];
}

/// `profile` has the ranges. Its ladders get sums that are still to be squared.
Profile weights_in(const Sighting& seen, std::int64_t axis, Profile profile) {
  for_each_channel_run(seen.shown, axis, profile, [&](Channel& channel, auto first, auto count) {
    add_errors(seen.shown.data<float>().subspan(first, count), seen.gradient.data<float>().subspan(first, count),
               channel);
  });
  return profile;
}

void measure_weights(const Graph& graph, const Surveyor& surveyor, std::span<const Channels> subjects,
                     std::span<Profile> profiles) {
  std::vector<Watch> watches;
  for (const Channels subject : subjects) watches.push_back({subject.value, subject.value});
  std::vector seen_in(subjects.size(), std::vector<Profile>(surveyor.for_weights.count));
  watch_gradients(graph, watches, surveyor.for_weights, surveyor.answers, surveyor.engine, [&](const Sighting& seen) {
    seen_in[seen.watch][seen.sample] = weights_in(seen, subjects[seen.watch].axis, profiles[seen.watch]);
  });
  const auto samples = static_cast<double>(surveyor.for_weights.count);
  for (auto&& [profile, seen] : ranges::views::zip(profiles, seen_in)) {
    for (const Profile& sample : seen) {
      for (auto&& [sum, each] : ranges::views::zip(profile, sample)) {
        sum.weight += each.weight / samples;
        for (std::size_t rung = 0; rung < Channel::kRungs; ++rung)
          sum.ladder[rung] += each.ladder[rung] * each.ladder[rung] / samples;
      }
    }
  }
}

/// A channel that stays small in all samples may still wake up. The most by which one half of the samples outdoes the
/// other, in any channel and as a share of that channel's spread, tells how far.
void note_potential(const Profile& one_half, const Profile& other_half, Profile& results) {
  double surprise = kLeastSurprise;
  for (const auto& [a, b] : ranges::views::zip(one_half, other_half)) {
    const double spread = std::min(a.high - a.low, b.high - b.low);
    if (spread > 0) surprise = std::max(surprise, std::abs(a.high - b.high) / spread / 2);
  }
  const double top = std::ranges::max(results, {}, &Channel::high).high;
  for (auto&& [a, b, result] : ranges::views::zip(one_half, other_half, results)) {
    const double high = std::max(a.high, b.high);
    result.potential = std::min(top, high + (surprise * (high - std::min(a.low, b.low))));
  }
}

Samples every_other(const Samples& samples, std::size_t first) {
  return {(samples.count + 1 - first) / 2, [&samples, first](std::size_t i) { return samples.at((2 * i) + first); }};
}

bool is_finite(const Profile& profile) {
  return std::ranges::all_of(
      profile, [](const Channel& each) { return std::isfinite(each.reach() + each.weight + each.ladder.back()); });
}

}  // namespace

double Channel::noise(double step) const {
  if (reach() == 0 || step == 0) return 0;
  // A rung may be low by luck, so no step counts as better than a finer one.
  const double place = std::max(0.0, 1 + (std::log2(reach() / step) / 2));
  const auto coarser = static_cast<int>(place);
  double noise = ladder.back() * std::pow(16, std::min(0.0, kRungs - 1 - place));
  for (int rung = kRungs - 1; rung > coarser; --rung) noise = std::max(noise, ladder[rung]);
  if (coarser + 1 >= kRungs) return noise;
  return noise == 0 ? 0 : noise * std::pow(std::max(ladder[coarser] / noise, 1.0), coarser + 1 - place);
}

std::vector<std::vector<Profile>> Surveyor::survey(const Graph& graph, const SpaceFinder& finder,
                                                   std::span<const Space> spaces) const {
  std::vector<Channels> subjects;
  std::vector<Profile> profiles;
  std::vector<std::size_t> owners;
  for (const auto& [i, space] : ranges::views::enumerate(spaces)) {
    subjects.insert(subjects.end(), space.tables.begin(), space.tables.end());
    std::ranges::copy_if(space.members, std::back_inserter(subjects), [&](Channels member) {
      return std::ranges::count(spaces[i].tables, member) == 0 && finder.ask("gets_grid", {member.value}).boolean();
    });
    constexpr double kFar = std::numeric_limits<double>::infinity();
    profiles.resize(subjects.size(), Profile(space.size, {.low = kFar, .high = -kFar}));
    owners.resize(subjects.size(), i);
  }
  std::vector<std::vector<Profile>> by_space(spaces.size());
  if (subjects.empty()) return by_space;
  const std::size_t count = subjects.size();
  std::vector<std::size_t> tables;
  for (std::size_t i = 0; i < count; ++i) {
    if (std::ranges::count(spaces[owners[i]].tables, subjects[i]) == 0) continue;
    tables.push_back(i);
    subjects.push_back({finder.ask("table_input", {subjects[i].value}).value(), subjects[i].axis});
    profiles.push_back(profiles[i]);
  }
  std::array halves{profiles, profiles};
  for (const std::size_t half : {0, 1}) {
    measure_ranges(graph, every_other(for_ranges, half), subjects, halves[half]);
    for (auto&& [profile, seen] : ranges::views::zip(profiles, halves[half])) {
      for (auto&& [all, some] : ranges::views::zip(profile, seen))
        all = {std::min(all.low, some.low), std::max(all.high, some.high)};
    }
  }
  for (const auto& [i, table] : ranges::views::enumerate(tables))
    note_potential(halves[0][count + i], halves[1][count + i], profiles[table]);
  subjects.resize(count);
  profiles.resize(count);
  measure_weights(graph, *this, subjects, profiles);
  for (auto&& [owner, profile] : ranges::views::zip(owners, profiles)) by_space[owner].push_back(std::move(profile));
  for (std::vector<Profile>& each : by_space) {
    if (!std::ranges::all_of(each, is_finite)) each.clear();
  }
  return by_space;
}

double rounding_noise(std::span<const Profile> profiles, const Remix& change, double steps) {
  const auto factor = [&](std::size_t i) { return change.factors.empty() ? 1 : change.factors[i]; };
  double noise = 0;
  for (const Profile& profile : profiles) {
    double low = 0;
    double high = 0;
    for (const auto& [i, channel] : ranges::views::enumerate(profile)) {
      const double offset = change.offsets.empty() ? 0 : change.offsets[i];
      low = std::min(low, (channel.low * factor(i)) + offset);
      high = std::max(high, (channel.high * factor(i)) + offset);
    }
    for (const auto& [i, channel] : ranges::views::enumerate(profile))
      noise += channel.noise((high - low) / steps / factor(i));
  }
  return noise;
}

}  // namespace rewrite
