#include "passes/balance/equalize.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "passes/accuracy/baseline.hpp"

namespace rewrite {
namespace {

/// A matrix for more channels would take too long to apply to the weights.
constexpr std::int64_t kMostRotatedChannels = 2048;
/// A gain that undoes a rotation becomes a layer. Each norm of the stream saves a pass, so this many pay for that.
constexpr std::size_t kNormsPerGain = 4;
/// Of the model's noise: what one change must remove, what all together must, and what one that needs the host must.
constexpr double kLeastGain = 0.002;
constexpr double kLeastGainInAll = 0.25;
constexpr double kLeastGainOnHost = 0.125;
constexpr std::size_t kSamplesForGlance = 2;
/// With fewer channels, each is taken at its word.
constexpr std::size_t kFewChannels = 8;

/// Spreads any one channel evenly over all, and leaves a row of equal values as it is, so that a layer norm can't tell.
/// It is the circular convolution with a chirp, whose spectrum has a magnitude of 1 throughout.
Tensor rotation_of(std::int64_t size) {
  std::vector<double> first_row(size);
  for (std::int64_t i = 0; i < size; ++i) {
    double sum = size % 2 == 0 && i % 2 == 1 ? 0 : size % 2 == 0 ? 2 : 1;
    for (std::int64_t k = 1; 2 * k < size; ++k)
      sum += 2 * std::cos(2 * std::numbers::pi * static_cast<double>(k * (k + i) % size) / static_cast<double>(size));
    first_row[i] = sum / static_cast<double>(size);
  }
  Tensor matrix = Tensor::allocate(Type(DType::F32, {size, size}));
  for (std::int64_t i = 0; i < matrix.size(); ++i)
    matrix.mutable_data<float>()[i] = static_cast<float>(first_row[(i + size - (i / size)) % size]);
  return matrix;
}

std::vector<Space> streams_to_rotate(SpaceFinder& finder) {
  std::vector<Space> streams;
  for (const Channels seed : finder.seeds()) {
    std::optional<Space> space = finder.find(seed, Change::Rotation);
    if (!space || space->size > kMostRotatedChannels) continue;
    const auto is_norm = [&](Channels member) { return finder.ask("is_norm", {member.value}).boolean(); };
    const auto norms = static_cast<std::size_t>(std::ranges::count_if(space->members, is_norm));
    if (norms > 0 && norms >= kNormsPerGain * space->gains) streams.push_back(std::move(*space));
  }
  return streams;
}

/// Each with the most general change that it takes.
std::vector<Space> spaces_to_scale(SpaceFinder& finder, bool may_use_host) {
  std::vector<Space> spaces;
  std::set<ValueId> taken;
  for (const Change change : {Change::Offset, Change::Scale, Change::Growth}) {
    for (const Channels seed : finder.seeds()) {
      std::optional<Space> space = finder.find(seed, change);
      if (!space || (space->has_port && !may_use_host)) continue;
      if (std::ranges::any_of(space->members, [&](Channels each) { return taken.contains(each.value); })) continue;
      for (const Channels member : space->members) taken.insert(member.value);
      spaces.push_back(std::move(*space));
    }
  }
  return spaces;
}

/// A channel that the samples hardly stirred may wake up, so none counts as much less than the lower quartile.
void raise_smallest(std::vector<double>& values, bool trusts_each) {
  std::vector<double> rising = values;
  std::erase(rising, 0);
  std::ranges::sort(rising);
  const double least = rising.empty() ? 1 : trusts_each ? rising.front() : rising[rising.size() / 4] / 2;
  for (double& value : values) value = std::max(value, least);
}

void share_largest(std::vector<double>& values, const std::set<std::int64_t>& ties) {
  for (const std::int64_t i : ties) values[i] = std::max(values[i], values[i - 1]);
  for (auto i = ties.rbegin(); i != ties.rend(); ++i) values[*i - 1] = values[*i];
}

/// Chooses the factors and offsets of one space.
class Equalizer {
 public:
  Equalizer(const Space& space, std::span<const Profile> profiles, double steps)
      : space_(space),
        profiles_(profiles),
        steps_(steps),
        lead_(*std::ranges::max_element(profiles, {},
                                        [&](auto& each) { return rounding_noise({&each, 1}, {}, steps); })) {}

  /// The best change, and the noise that it removes.
  [[nodiscard]] std::pair<Remix, double> choose() const {
    const double before = noise({});
    std::pair<Remix, double> best{{}, 0};
    for (const bool centres : {false, true}) {
      if (centres && space_.change != Change::Offset) continue;
      for (const double share : {0.25, 0.5, 0.75, 1.0}) {
        Remix change = change_for(share, centres);
        // A factor that goes further leaves a channel less room for values that calibration didn't see.
        const double gain = before - (2 * noise(change)) - (share * share * before / 1000);
        if (gain > best.second) best = {std::move(change), gain};
      }
    }
    return {best.first, before - noise(best.first)};
  }

 private:
  /// With a `share` of 1 all channels get one range, which suits the tensor. With 0 they all get to matter alike, which
  /// suits the weights that read it.
  [[nodiscard]] Remix change_for(double share, bool centres) const {
    // Where the tensors differ, as they do before and after a gate, the geometric mean suits all.
    std::vector<double> reaches(lead_.size(), 1);
    std::vector<double> slopes(lead_.size(), 1);
    const double root = 1 / static_cast<double>(profiles_.size());
    for (const Profile& profile : profiles_) {
      for (const auto& [i, channel] : ranges::views::enumerate(profile)) {
        reaches[i] *= std::pow(centres ? (channel.high - channel.low) / 2 : channel.reach(), root);
        slopes[i] *= std::pow(channel.weight, root / 2);
      }
    }
    for (std::vector<double>* values : {&reaches, &slopes}) {
      share_largest(*values, space_.ties);
      raise_smallest(*values, space_.has_port || lead_.size() - space_.ties.size() < kFewChannels);
    }
    Remix change;
    double widest = 0;
    for (const auto& [reach, slope] : ranges::views::zip(reaches, slopes)) {
      change.factors.push_back(std::pow(slope, 1 - share) / std::pow(reach, share));
      widest = std::max(widest, change.factors.back() * reach);
    }
    for (const auto& [i, channel] : ranges::views::enumerate(lead_)) {
      double& factor = change.factors[i];
      factor *= std::ranges::max(reaches) / widest;
      if (space_.change == Change::Growth) factor = std::max(1.0, std::min(factor, room_to_grow(i)));
      if (centres) change.offsets.push_back(-factor * (channel.low + channel.high) / 2);
    }
    return change;
  }

  [[nodiscard]] double room_to_grow(std::size_t channel) const {
    double room = std::numeric_limits<double>::infinity();
    for (const auto& [profile, top] : ranges::views::zip(profiles_, tops_)) {
      if (profile[channel].high > 0) room = std::min(room, top / profile[channel].high);
    }
    return room;
  }

  [[nodiscard]] std::vector<double> highest_values() const {
    std::vector<double> tops;
    for (const Profile& profile : profiles_) tops.push_back(std::ranges::max(profile, {}, &Channel::high).high);
    return tops;
  }

  /// Of the tensors, and of the weights that read them. A weight is as large as its channel matters, the largest of a
  /// row is at least three times the typical one, and a channel's range is about eight times its deviation.
  [[nodiscard]] double noise(const Remix& change) const {
    double largest = 0;
    double typical = 0;
    double variance = 0;
    for (const auto& [i, channel] : ranges::views::enumerate(lead_)) {
      const double factor = change.factors.empty() ? 1 : change.factors[i];
      largest = std::max(largest, channel.weight / (factor * factor));
      typical += channel.weight / (factor * factor) / static_cast<double>(lead_.size());
      variance += std::pow((channel.high - channel.low) * factor / 8, 2);
    }
    const double of_weights = space_.has_port && !space_.ties.empty() ? 0 : std::max(largest, 9 * typical) * variance;
    return rounding_noise(profiles_, change, steps_) + (of_weights / (12 * 127 * 127));
  }

  const Space& space_;
  std::span<const Profile> profiles_;
  double steps_;
  const Profile& lead_;  ///< the one with most noise
  std::vector<double> tops_ = highest_values();
};

struct Scaling {
  const Space* space;
  Remix change;
  double gain;
};

std::vector<Scaling> choose_scalings(const Graph& graph, const SpaceFinder& finder, std::span<const Space> spaces,
                                     const Surveyor& surveyor, double noise) {
  const double steps = surveyor.engine.capabilities.has("a16w8") ? 32767 : 255;
  const std::vector<std::vector<Profile>> surveyed = surveyor.survey(graph, finder, spaces);
  std::vector<Scaling> scalings;
  for (const auto& [space, profiles] : ranges::views::zip(spaces, surveyed)) {
    if (profiles.empty()) continue;
    auto [change, gain] = Equalizer(space, profiles, steps).choose();
    // Noise of as much as the signal is all that the estimate can tell apart.
    if (gain > (space.has_port ? kLeastGainOnHost : kLeastGain) * std::min(noise, 1.0))
      scalings.push_back({&space, std::move(change), gain});
  }
  return scalings;
}

}  // namespace

std::size_t absorb_remixes(Graph& graph, const Engine& engine) {
  return apply_rules(graph, engine.rules({Phase::Balance}), engine);
}

std::optional<Balanced> balance(Graph graph, const Surveyor& surveyor, const BalanceOptions& options) {
  const Engine& engine = surveyor.engine;
  Remedies remedies;
  std::set<OriginId> folded;
  const auto note_fold = [&](const Rewrite& rewrite) {
    if (graph.op(rewrite.node).has(Trait::Multiplies)) folded.insert(graph.origin_id(rewrite.node));
    return true;
  };
  apply_rules(graph, engine.rules({Phase::Balance}), engine, {.accept = note_fold});
  remedies.folded = folded.size();

  SpaceFinder finder(graph, engine);
  const std::vector<Space> streams = streams_to_rotate(finder);
  const std::vector<Space> spaces = spaces_to_scale(finder, options.may_use_host);
  if (options.is_optional && streams.empty() && remedies.folded == 0) {
    const Samples few = some_of(surveyor.for_weights, kSamplesForGlance);
    double gain = 0;
    for (const Scaling& each :
         choose_scalings(graph, finder, spaces, {engine, surveyor.answers, few, few}, options.noise))
      gain += each.gain;
    if (gain < kLeastGainInAll * options.noise) return std::nullopt;
  }
  for (const Scaling& scaling : choose_scalings(graph, finder, spaces, surveyor, options.noise)) {
    remix(graph, engine, *scaling.space, scaling.change);
    ++(scaling.space->has_port ? remedies.scaled_on_host : remedies.equalized);
  }
  for (const Space& stream : streams) remix(graph, engine, stream, {.matrix = rotation_of(stream.size)});
  remedies.rotated = streams.size();
  if (remedies.folded + remedies.equalized + remedies.scaled_on_host + remedies.rotated == 0) return std::nullopt;
  absorb_remixes(graph, engine);
  return Balanced{std::move(graph), std::move(remedies)};
}

}  // namespace rewrite
