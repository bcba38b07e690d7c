// A weight that is rounded with a step twice as large takes one bit less, and causes four times the noise. So the noise
// is best spread where a layer's share of it is in proportion to the number of its weights. One number, the noise that
// a bit is worth, then sets all steps, and is found by measuring.
#include "passes/compress/compress.hpp"

#include <algorithm>
#include <cmath>

#include "ir/support/diagnostic.hpp"
#include "passes/compress/weights.hpp"

namespace rewrite {
namespace {

/// At this step, which leaves about four bits, a layer's damage stands out from all else and still grows smoothly.
constexpr double kTrialStep = 0.25;
/// Past this, most weights are zero.
constexpr double kLargestStep = 2.5;
/// A smaller change of a step saves next to nothing.
constexpr double kLeastCoarsening = 1.1;
/// The largest code in a table stands for this many typical magnitudes, which few weights pass.
constexpr double kReachOfTable = 2.8;
/// No accuracy is given up for less.
constexpr double kLeastSaving = 0.01;
constexpr int kMostTries = 6;
/// The search aims at the middle of what it accepts: this much less than the noise, or more than the bytes, asked for.
constexpr double kNoiseSlack = 0.12;
constexpr double kBytesSlack = 0.04;
/// Sparse layers may take up to this share of the noise that is allowed.
constexpr double kShareForSparsity = 0.5;

/// About the entropy of bell-shaped weights at this step.
double bits_at(double step) { return std::log2(1 + std::pow(4 / step, 2)) / 2; }

using OfRate = std::function<double(double rate)>;

/// The logarithm of the least rate at which the estimate comes to `wanted`, or of a very high one.
double log_rate_for(double wanted, const OfRate& estimate) {
  double below = -100;
  double above = 20;
  while (above - below > 1e-3) {
    const double middle = (below + above) / 2;
    (estimate(std::exp(middle)) < wanted ? below : above) = middle;
  }
  return above;
}

/// Looks for a rate at which `measure` gives between `low` and `high`. `estimate` grows with the rate as that does, and
/// guides the search until it has been on both sides.
void search_rate(double low, double high, const OfRate& estimate, const OfRate& measure,
                 const ProgressListener& listener) {
  struct Try {
    double log_rate;
    double measured;
  };
  std::optional<Try> under;
  std::optional<Try> over;
  const double aim = (low + high) / 2;
  double wanted = aim;
  double last_estimate = -1;
  Progress progress(listener, "shrinking weights", kMostTries);
  for (int tries = 0; tries < kMostTries; ++tries, progress.step()) {
    const double log_rate =
        under && over ? std::lerp(under->log_rate, over->log_rate,
                                  std::clamp((aim - under->measured) / (over->measured - under->measured), 0.2, 0.8))
                      : log_rate_for(wanted, estimate);
    const double estimated = estimate(std::exp(log_rate));
    if (std::exchange(last_estimate, estimated) == estimated) return;
    const double measured = measure(std::exp(log_rate));
    if (measured >= low && measured <= high) return;
    (measured < low ? under : over) = {log_rate, measured};
    wanted = estimated * aim / std::max(measured, low / 4);
  }
}

struct Layer {
  LayerWeights weights;
  double worth = 1;  ///< of one of its bits
  double noise = 0;  ///< at the outputs, for a step of 1
  double noise_if_sparse = 0;
  bool is_sparse = false;
  int tabled_code = 0;  ///< if not 0, the weights either get codes up to this, or stay as they are

  /// `rate` is the noise that a bit is worth.
  [[nodiscard]] double step_at(double rate) const {
    double step = noise > 0 ? std::min(std::sqrt(rate * worth * weights.count() / noise), kLargestStep) : 0;
    if (tabled_code > 0)
      step = 2 * step * tabled_code < kReachOfTable ? 0 : std::max(step, kReachOfTable / tabled_code);
    return step < kLeastCoarsening * weights.own_step() ? weights.own_step() : step;
  }
  [[nodiscard]] Coarseness coarseness_at(double rate) const {
    const double step = step_at(rate);
    return {step, is_sparse, tabled_code > 0 && step > weights.own_step() ? tabled_code : INT8_MAX};
  }
};

class Compressor {
 public:
  Compressor(const Candidate& start, const CompressionJob& job) : start_(start), job_(job) {
    const Capabilities& target = job.engine.capabilities;
    const auto setting = [&](const std::string& name) {
      return target.settings.contains(name) ? target.settings.at(name).real() : 0;
    };
    tabled_code_ = static_cast<int>(setting("largest_tabled_weight"));
    // A layer that uses each weight less often than this waits for its weights, so their bits cost cycles too.
    const double waits_below = job.bytes_to_save ? 0 : setting("macs") / 2;
    for (LayerWeights& weights : LayerWeights::all_in(start)) {
      const double worth = 1 + (waits_below / (waits_below + weights.uses()));
      layers_.push_back({std::move(weights), worth});
    }
  }

  std::optional<Compression> run(Candidate& result) {
    if (layers_.empty() || (!job_.bytes_to_save && allowed_noise() <= 0)) return std::nullopt;
    const Choice before = job_.price(start_, "all bits kept");
    estimate_noise();
    std::optional<Found> best;
    const auto try_form = [&] {
      std::optional<Found> found = job_.bytes_to_save ? saving_bytes(before) : within_noise();
      if (!found || (best && !is_better(found->choice, best->choice, before))) return false;
      best = std::move(found);
      return true;
    };
    (void)try_form();
    if (tabled_code_ > 0) {
      for (Layer& layer : layers_) layer.tabled_code = tabled_code_;
      if (!try_form()) std::ranges::for_each(layers_, [](Layer& layer) { layer.tabled_code = 0; });
    }
    if (!job_.bytes_to_save && job_.engine.capabilities.has("sparse_weights") && choose_sparse_layers(before.price))
      (void)try_form();
    if (!best || best->choice.price.on_host.size() > before.price.on_host.size() ||
        cost(best->choice, before) > (job_.bytes_to_save ? 1 : 1 - kLeastSaving))
      return std::nullopt;
    result = std::move(best->candidate);
    return Compression{before, best->choice, best->coarse_layers, best->sparse_layers};
  }

 private:
  struct Found {
    Candidate candidate;
    std::size_t coarse_layers = 0;
    std::size_t sparse_layers = 0;
    Choice choice;
  };

  /// Flash and cycles count alike, each as a share of what it was.
  [[nodiscard]] double cost(const Choice& choice, const Choice& before) const {
    const auto share = [](std::int64_t now, std::int64_t then) { return double(now + 1) / double(then + 1); };
    return share(choice.price.payload_bytes, before.price.payload_bytes) *
           (job_.bytes_to_save ? 1 : share(choice.price.cycles.value_or(0), before.price.cycles.value_or(0)));
  }

  /// Of two that both save the bytes, the more accurate is better.
  [[nodiscard]] bool is_better(const Choice& a, const Choice& b, const Choice& before) const {
    const bool both_fit = job_.bytes_to_save && before.price.payload_bytes - *job_.bytes_to_save >=
                                                    std::max(a.price.payload_bytes, b.price.payload_bytes);
    return both_fit ? a.snr_db > b.snr_db : cost(a, before) < cost(b, before);
  }

  [[nodiscard]] double added_noise(double snr_db) const { return share_of(snr_db) - share_of(start_.accuracy.snr_db); }
  [[nodiscard]] double allowed_noise() const { return added_noise(job_.least_snr_db); }

  [[nodiscard]] Found with(const std::function<Coarseness(const Layer&)>& coarseness_of) const {
    Found found{start_};
    for (const Layer& layer : layers_) {
      const Coarseness coarseness = coarseness_of(layer);
      const bool is_coarse = coarseness.step > layer.weights.own_step();
      if (is_coarse || coarseness.is_sparse) layer.weights.coarsen(found.candidate, coarseness);
      found.coarse_layers += is_coarse ? 1 : 0;
      found.sparse_layers += coarseness.is_sparse ? 1 : 0;
    }
    found.candidate.graph.erase_unused();
    return found;
  }

  [[nodiscard]] Found measured_at(double rate) const {
    Found found = with([&](const Layer& layer) { return layer.coarseness_at(rate); });
    found.candidate.accuracy = job_.measure(found.candidate.graph);
    return found;
  }

  void add_price(Found& found) const {
    found.choice = job_.price(found.candidate, found.sparse_layers > 0           ? "coarse and sparse weights"
                                               : layers_.front().tabled_code > 0 ? "weights for a table"
                                                                                 : "coarse weights");
  }

  /// For each layer. The parts of one of the user's layers share its damage by their size.
  [[nodiscard]] std::vector<double> damage_in(const Found& trial) const {
    const IdMap<OriginId, Damage> damage =
        estimate_damage(trial.candidate.graph, trial.candidate.roundings, job_.samples, job_.answers, job_.engine);
    std::map<OriginId, double> counts;
    for (const Layer& each : layers_) counts[each.weights.layer()] += each.weights.count();
    std::vector<double> found;
    found.reserve(layers_.size());
    for (const Layer& each : layers_)
      found.push_back(damage.get(each.weights.layer()).weights * each.weights.count() / counts[each.weights.layer()]);
    return found;
  }

  void estimate_noise() {
    const auto trial_step = [](const Layer& layer) { return std::max(kTrialStep, 2 * layer.weights.own_step()); };
    const std::vector<double> damage =
        damage_in(with([&](const Layer& layer) { return Coarseness{trial_step(layer)}; }));
    // If the answers are indices or flags, no gradient tells the layers apart.
    const bool is_blind = std::ranges::max(damage) == 0;
    for (std::size_t i = 0; i < layers_.size(); ++i)
      layers_[i].noise = is_blind ? 1 : damage[i] / std::pow(trial_step(layers_[i]), 2);
  }

  /// Those that save most cycles for their noise. Returns whether there are any.
  bool choose_sparse_layers(const Price& price) {
    const std::vector<double> damage =
        damage_in(with([](const Layer& layer) { return Coarseness{0, layer.weights.may_be_sparse()}; }));
    std::vector<Layer*> open;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      layers_[i].noise_if_sparse = damage[i];
      if (layers_[i].weights.may_be_sparse() && damage[i] > 0) open.push_back(&layers_[i]);
    }
    std::ranges::stable_sort(open, std::greater(), [&](const Layer* layer) {
      return static_cast<double>(price.layer_cycles.get(layer->weights.layer())) / layer->noise_if_sparse;
    });
    double left = kShareForSparsity * allowed_noise();
    for (Layer* layer : open) {
      layer->is_sparse = layer->noise_if_sparse <= left;
      if (layer->is_sparse) left -= layer->noise_if_sparse;
    }
    return std::ranges::any_of(layers_, &Layer::is_sparse);
  }

  [[nodiscard]] double noise_at(double rate) const {
    double noise = 0;
    for (const Layer& layer : layers_) {
      noise += layer.noise * (std::pow(layer.step_at(rate), 2) - std::pow(layer.weights.own_step(), 2));
      noise += layer.is_sparse ? layer.noise_if_sparse : 0;
    }
    return noise;
  }

  [[nodiscard]] double bytes_saved_at(double rate) const {
    double bits = 0;
    for (const Layer& layer : layers_)
      bits += layer.weights.count() * (bits_at(layer.weights.own_step()) - bits_at(layer.step_at(rate)));
    return bits / 8;
  }

  [[nodiscard]] std::optional<Found> within_noise() const {
    std::optional<Found> best;
    search_rate((1 - kNoiseSlack) * allowed_noise(), allowed_noise(), std::bind_front(&Compressor::noise_at, this),
                [&](double rate) {
                  Found found = measured_at(rate);
                  const double noise = added_noise(found.candidate.accuracy.snr_db);
                  if (noise <= allowed_noise()) best = std::move(found);
                  return noise;
                },
                job_.progress);
    if (best) add_price(*best);
    return best;
  }

  /// If no rate saves enough, the one that saves most.
  [[nodiscard]] std::optional<Found> saving_bytes(const Choice& before) const {
    const auto wanted = static_cast<double>(job_.bytes_to_save.value_or(0));
    std::optional<Found> best;
    bool is_enough = false;
    search_rate(
        wanted, (1 + kBytesSlack) * wanted, std::bind_front(&Compressor::bytes_saved_at, this),
        [&](double rate) {
          Found found = measured_at(rate);
          add_price(found);
          const auto saved = static_cast<double>(before.price.payload_bytes - found.choice.price.payload_bytes);
          if (saved >= wanted || !is_enough) best = std::move(found);
          is_enough = is_enough || saved >= wanted;
          return saved;
        },
        job_.progress);
    return best;
  }

  const Candidate& start_;
  const CompressionJob& job_;
  std::vector<Layer> layers_;
  int tabled_code_ = 0;
};

}  // namespace

std::optional<Compression> compress_weights(Candidate& candidate, const CompressionJob& job) {
  const Candidate start = candidate;
  return Compressor(start, job).run(candidate);
}

}  // namespace rewrite
