#include "passes/balance/shop.hpp"

#include <algorithm>
#include <cmath>

#include <range/v3/view/enumerate.hpp>

namespace rewrite {
namespace {

using Kind = Offer::Kind;

/// The estimates are rough, and another round costs more time than a small margin costs cycles.
constexpr double kMarginDb = 1;
constexpr double kShareSpent = 0.92;
/// Below this the errors are too large for their first order to be held against the measured noise.
constexpr double kLinearDb = 6;
/// Shares of the model's cycles and of its noise: what anything costs at least, and what it must remove at least.
constexpr double kLeastCycles = 5e-4;
constexpr double kLeastRemoved = 3e-3;
/// The same for an offer that fits in memory only if the backend streams its layers.
constexpr double kLeastRemovedForMemory = 0.05;
/// An offer that costs this share of the model's cycles more than twice its estimate is thought over again.
constexpr double kSurprise = 0.04;
/// The smallest tensors are padded to several times their size, and a runtime needs more than this for itself.
constexpr std::int64_t kFreeSramBytes = 8192;
/// A ratio of memory that no model comes near, and that no size overflows by.
constexpr double kAnyCost = 1e3;
/// How much the noise of rounding grows on a grid that is no longer clipped.
constexpr double kRoundingWithExtremes = 2;

double ratio(std::int64_t now, std::int64_t then) {
  return static_cast<double>(now) / static_cast<double>(std::max<std::int64_t>(then, 1));
}

}  // namespace

std::vector<OriginId> layers_with(std::span<const Offer> offers, Offer::Kind kind) {
  std::vector<OriginId> layers;
  for (const Offer& each : offers) {
    if (each.kind == kind) layers.push_back(each.layer);
  }
  return layers;
}

double Shop::Quote::worth() const { return removed_noise / (std::max(cycles, 0.0) + kLeastCycles); }

Shop::Shop(const Candidate& start, Price price, const Groups& groups, Capabilities target, std::set<OriginId> narrow,
           double max_cost)
    : groups_(groups),
      target_(std::move(target)),
      start_(start.graph, start.roundings, target_),
      before_(std::move(price)),
      all_cycles_(std::max(start_.cycles(), static_cast<double>(before_.cycles.value_or(0)))),
      narrow_(std::move(narrow)),
      max_cost_(max_cost),
      allowance_(kShareSpent * (max_cost - 1)) {
  for (const Rounding& rounding : start.roundings) {
    if (!rounding.layer || !rounding.grid || quotes_.contains({Kind::Extremes, rounding.layer})) continue;
    quotes_[{Kind::Extremes, rounding.layer}] = {};
    quotes_[{Kind::Width, rounding.layer}].memory_ratio = start_.memory_ratio(rounding.layer, true);
  }
  for (const auto& [i, split] : ranges::views::enumerate(groups.splits())) {
    const OriginId layer = split.layers.front();
    quotes_[{Kind::Groups, layer, i}] = {.cycles = start_.cycles_to_split(layer, split.sizes.size()) / all_cycles_,
                                         .memory_ratio = start_.memory_ratio(layer, false)};
  }
}

std::int64_t Shop::sram_bytes() const {
  return std::max(kFreeSramBytes,
                  static_cast<std::int64_t>(std::min(max_cost_, kAnyCost) * static_cast<double>(before_.sram_bytes)));
}

bool Shop::is_open(const Offer& offer) const {
  return !quotes_.at(offer).is_too_large && (offer.kind != Kind::Width || !narrow_.contains(offer.layer));
}

std::vector<OriginId> Shop::layers_helped(const Offer& offer) const {
  return offer.kind == Kind::Groups ? groups_.splits()[offer.split].layers : std::vector{offer.layer};
}

double Shop::share_kept(const Offer& offer, const IdMap<OriginId, Damage>& damage) const {
  if (offer.kind != Kind::Extremes) return offer.kind == Kind::Groups ? groups_.splits()[offer.split].kept_noise : 0;
  const Damage own = damage.get(offer.layer);
  return own.activations > 0 ? std::clamp(kRoundingWithExtremes * (1 - (own.clipping / own.activations)), 0.0, 1.0) : 1;
}

double Shop::cycles_of(std::span<const Offer> offers) const {
  double cycles = 0;
  for (const Offer& each : offers) cycles += quotes_.at(each).cycles;
  return cycles;
}

std::vector<Offer> Shop::more_for(const Candidate& candidate, IdMap<OriginId, Damage> damage, double aim_db) {
  std::vector<Offer> taken = candidate.taken;
  std::set<Offer> open;
  double noise = 0;
  for (const auto& [offer, quote] : quotes_) {
    if (offer.kind == Kind::Extremes) noise += damage[offer.layer].activations + damage[offer.layer].weights;
    if (is_open(offer) && std::ranges::count(taken, offer) == 0) open.insert(offer);
  }
  double measured_per_estimated = share_of(candidate.accuracy.snr_db) / noise;
  if (candidate.accuracy.snr_db < kLinearDb) measured_per_estimated = std::max(measured_per_estimated, 1.0);

  const PassCosts costs(candidate.graph, candidate.roundings, target_);
  std::set<OriginId> newly_wide;
  while (noise * measured_per_estimated > share_of(aim_db + kMarginDb)) {
    const double left = allowance_ - cycles_of(taken);
    const double felt = noise * std::max(measured_per_estimated, 1.0);
    std::optional<Offer> best;
    for (const Offer& offer : open) {
      Quote& quote = quotes_.at(offer);
      quote.removed_noise = 0;
      for (const OriginId layer : layers_helped(offer))
        quote.removed_noise += damage[layer].activations * (1 - share_kept(offer, damage));
      if (quote.removed_noise <=
          (quote.memory_ratio > max_cost_ && sram_bytes() > kFreeSramBytes ? kLeastRemovedForMemory : kLeastRemoved) *
              felt)
        continue;
      if (offer.kind == Kind::Width && !quote.is_measured)
        quote.cycles = costs.cycles_to_widen(offer.layer, newly_wide) / all_cycles_;
      if (quote.cycles <= left && (!best || quote.worth() > quotes_.at(*best).worth())) best = offer;
    }
    if (!best) break;
    noise -= quotes_.at(*best).removed_noise;
    const double kept = share_kept(*best, damage);
    for (const OriginId layer : layers_helped(*best)) damage[layer] = {damage[layer].activations * kept};
    if (best->kind == Kind::Width) newly_wide.insert(best->layer);
    taken.push_back(*best);
    open.erase(*best);
  }
  return taken;
}

std::vector<Offer> Shop::everything_for(const Candidate& candidate) const {
  std::vector<Offer> taken = candidate.taken;
  std::erase_if(taken, [&](const Offer& each) { return each.kind == Kind::Groups && !narrow_.contains(each.layer); });
  for (const auto& [offer, quote] : quotes_) {
    if (offer.kind == Kind::Width && is_open(offer) && std::ranges::count(taken, offer) == 0) taken.push_back(offer);
  }
  return taken;
}

/// What each layer has gained is laid on the offers that touch it, by their estimates. What is left goes to all.
std::map<Offer, double> Shop::real_cycles(std::span<const Offer> taken, const Price& price) const {
  const auto estimate = [&](const Offer& offer) { return std::max(quotes_.at(offer).cycles, 0.0) + kLeastCycles; };
  std::map<OriginId, std::vector<Offer>> causes;
  for (const Offer& offer : taken) {
    if (offer.kind == Kind::Extremes) continue;
    for (const OriginId layer : start_.touched_with(offer.layer)) causes[layer].push_back(offer);
  }
  std::map<Offer, double> cycles;
  double unexplained = ratio(*price.cycles - *before_.cycles, *before_.cycles);
  const auto share_out = [&](double added, std::span<const Offer> offers) {
    double total = 0;
    for (const Offer& offer : offers) total += estimate(offer);
    for (const Offer& offer : offers) cycles[offer] += added * estimate(offer) / total;
  };
  for (const auto& [layer, offers] : causes) {
    const double added = ratio(price.layer_cycles.get(layer) - before_.layer_cycles.get(layer), *before_.cycles);
    share_out(added, offers);
    unexplained -= added;
  }
  share_out(unexplained, taken);
  return cycles;
}

/// One offer for each peak that the backend found to be over the limit: of those that add to it, the one that is missed
/// least, with 16 bits before groups. Layers with the very same figure run together, or are alike. A result adds to the
/// peaks of its readers, and to those of the layers beside it, during which it waits.
std::vector<Offer> Shop::seen_to_overflow(std::span<const Offer> taken, const Price& price) const {
  const auto loss_of = [&](const Offer& offer) {
    return std::pair(offer.kind == Kind::Groups, quotes_.at(offer).removed_noise);
  };
  // Gaps between tensors may take a program over the limit that all its layers keep. Then the highest peak is at fault.
  std::int64_t highest = 1;
  for (const auto& entry : quotes_) highest = std::max(highest, price.layer_sram_bytes.get(entry.first.layer));
  const std::int64_t limit = std::min(sram_bytes(), highest - 1);
  std::map<std::int64_t, Offer> culprits;
  for (const Offer& offer : taken) {
    if (offer.kind == Kind::Extremes) continue;
    const std::set<OriginId> sources = start_.feeding(offer.layer);
    std::set<OriginId> near;
    for (const OriginId source : sources) near.merge(start_.touched_with(source));
    for (const OriginId layer : near) {
      if (layer != offer.layer && sources.contains(layer)) continue;
      const std::int64_t peak = price.layer_sram_bytes.get(layer);
      if (peak <= limit) continue;
      Offer& culprit = culprits.emplace(peak, offer).first->second;
      if (loss_of(offer) < loss_of(culprit)) culprit = offer;
    }
  }
  std::vector<Offer> seen;
  seen.reserve(culprits.size());
  for (const auto& [peak, offer] : culprits) seen.push_back(offer);
  return seen;
}

/// The like layers of a network's other blocks would overflow in their turn. They are told by their work, since each
/// framework names it differently.
void Shop::rule_out_with_twins(const Offer& culprit) {
  const auto work_of = [&](const Offer& offer) {
    return std::tuple(offer.kind, quotes_.at(offer).memory_ratio,
                      std::llround(start_.cycles_to_widen(offer.layer, {})));
  };
  const auto work = work_of(culprit);
  for (auto& [offer, quote] : quotes_) quote.is_too_large = quote.is_too_large || work_of(offer) == work;
}

/// By the estimates, any of the offers that hold most may be the one at fault. The half that removes least noise goes
/// first.
void Shop::rule_out_largest(std::vector<Offer> taken, double share_allowed) {
  const auto memory_of = [&](const Offer& offer) { return quotes_.at(offer).memory_ratio; };
  const double most =
      memory_of(std::ranges::max(taken, {}, memory_of)) * kShareSpent * std::max(share_allowed, 2.0 / 3);
  std::erase_if(taken, [&](const Offer& each) { return memory_of(each) <= most; });
  std::ranges::sort(taken, std::greater(), [&](const Offer& each) { return quotes_.at(each).removed_noise; });
  taken.resize(taken.size() / 2);
  for (auto& [offer, quote] : quotes_)
    quote.is_too_large = quote.is_too_large || (quote.memory_ratio > most && std::ranges::count(taken, offer) == 0);
}

Shop::Verdict Shop::learn(const Candidate& candidate, const Price& price) {
  Verdict verdict{true, candidate.taken};
  for (const OriginId layer : price.on_host) {
    if (std::ranges::count(before_.on_host, layer) > 0) continue;
    narrow_.merge(start_.feeding(layer));
    verdict.is_affordable = false;
  }
  if (verdict.is_affordable && price.sram_bytes > sram_bytes()) {
    // The estimates know nothing of what a layer holds within itself, such as the terms of a wide softmax.
    const std::vector<Offer> seen = seen_to_overflow(candidate.taken, price);
    for (const Offer& each : seen) rule_out_with_twins(each);
    if (seen.empty()) rule_out_largest(candidate.taken, ratio(sram_bytes(), price.sram_bytes));
    verdict.is_affordable = false;
  }
  if (price.cycles && before_.cycles && price.on_host.size() <= before_.on_host.size()) {
    for (const auto& [offer, cycles] : real_cycles(candidate.taken, price)) {
      Quote& quote = quotes_.at(offer);
      if (!quote.is_measured && cycles > (2 * quote.cycles) + kSurprise) std::erase(verdict.kept, offer);
      quote.cycles = cycles;
      quote.is_measured = true;
    }
  }
  if (cycles_of(candidate.taken) > max_cost_ - 1) {
    // What is dropped saves less than it was thought to cost, where its neighbours keep their width.
    allowance_ *= kShareSpent;
    verdict.is_affordable = false;
  }
  std::erase_if(verdict.kept, [&](const Offer& each) { return !is_open(each); });
  while (!verdict.is_affordable && cycles_of(verdict.kept) > allowance_)
    verdict.kept.erase(
        std::ranges::min_element(verdict.kept, {}, [&](const Offer& each) { return quotes_.at(each).worth(); }));
  return verdict;
}

}  // namespace rewrite
