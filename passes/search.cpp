#include "passes/search.hpp"

#include <algorithm>
#include <cmath>

#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"
#include "passes/accuracy/damage.hpp"
#include "passes/accuracy/drift.hpp"
#include "passes/accuracy/simulation.hpp"
#include "passes/balance/equalize.hpp"
#include "passes/balance/shop.hpp"
#include "passes/calls.hpp"
#include "passes/compress/compress.hpp"
#include "passes/quantize/layers.hpp"

namespace rewrite {
namespace {

/// A model with less measures badly, and may be given more cycles. A classifier need only keep the order of its scores.
constexpr double kClassifierAimDb = 15;
constexpr double kUsualAimDb = 20;
constexpr double kUsualMaxCost = 1.5;
/// From here on, eight bits give about all that they can.
constexpr double kBalancedDb = 36;
constexpr double kAllNoiseDb = 3;
/// Less may be chance.
constexpr double kLeastGainDb = 0.2;
/// Of so many samples or more, one in four is kept out of calibration.
constexpr std::size_t kFewestToHoldOut = 8;
constexpr std::size_t kMostHeldOut = 16;
/// With the held-out ones, the figure comes from all samples up to this number, and from at least half as many others.
constexpr std::size_t kSamplesForFigure = 16;
/// Samples that do so much worse than the others hold something that calibration has to see.
constexpr double kMostUnseenLossDb = 6;
constexpr std::size_t kCallsForFigure = 128;
constexpr std::size_t kSamplesForRanges = 64;
constexpr std::size_t kSamplesForDrift = 12;
constexpr std::size_t kSamplesForGradients = 6;
constexpr std::size_t kSamplesForCompression = 12;

/// Each round measures what the estimates of the last one came to, and each attempt asks the backend for its price.
constexpr int kRounds = 4;
constexpr int kAttempts = 4;
/// While none was affordable, giving up would leave the model as bad as it was.
constexpr int kAttemptsWhileNoneFits = 7;
/// A further group of channels must remove this share of the noise that is allowed.
constexpr double kLeastGainOfGroup = 0.004;

/// Up to this figure, the error of a coarse 16-bit table is too small to count.
constexpr double kCoarseTablesDb = 25;

/// A layer that gets 16 bits can spare one for values that no sample held.
constexpr double kWideHeadroom = 2;
/// The search outranks the scheme, and the user's patterns outrank both.
constexpr Width kSearchedWidth{.is_wide = true, .rank = 1, .claims_operands = false};

Samples picked(const Samples& samples, const std::vector<std::size_t>& indices) {
  Samples some{indices.size(), [at = samples.at, indices](std::size_t i) { return at(indices[i]); }};
  if (samples.label) some.label = [label = samples.label, indices](std::size_t i) { return label(indices[i]); };
  return some;
}

/// Without any, the host's share would be most of the work.
bool has_layers(const Graph& graph) {
  return std::ranges::any_of(topological_order(graph),
                             [&](NodeId node) { return graph.op(node).has(Trait::Multiplies); });
}

class Search {
 public:
  Search(Graph& exact, const QuantizingJob& job) : exact_(exact), job_(job), calibration_(job.samples) {
    // An input is a layer of its own, since 16 bits for it double the work of those that read it.
    for (const Input& input : exact.inputs()) {
      const Origin* reader = exact.is_used(input.value) ? exact.origin(exact.users(input.value).back()) : nullptr;
      input_layers_[input.value] =
          exact.add_origin({"the input " + input.name, input.name, reader != nullptr ? reader->module : ""});
    }
    // So is the operand of a dense layer, which often does with 8 bits where a residual connection needs 16.
    for (const NodeId node : topological_order(exact)) {
      const Origin* layer = exact.origin(node);
      if (layer == nullptr || operand_layers_.get(exact.origin_id(node))) continue;
      operand_layers_[exact.origin_id(node)] =
          exact.add_origin({"the operand of " + layer->op, layer->name, layer->module, layer->line});
    }
  }

  Candidate run() {
    Progress progress = task("quantizing", 4);
    Candidate best = plain();
    progress.step();
    Remedies remedies{best.accuracy.snr_db};
    try {
      if (job_.tries_remedies) remedy(best, remedies);
    } catch (const Error& failure) {
      remedies.obstacle = failure.message();  // the model is still as good as it was
    }
    progress.step();
    std::vector<LayerAccuracy> layers;
    if (job_.measures_layers) layers = measure_layers(best.graph, best.roundings, *baseline_, job_.engine);
    if (job_.tries_remedies && !suffices(best)) remedies.corrects_drift = try_correcting_drift(best);
    if (job_.precision.min_snr_db && !suffices(best)) throw out_of_reach(best);
    progress.step();
    const std::optional<Compression> compression = compress(best, remedies.terms);
    if (job_.precision.min_snr_db && !suffices(best)) throw too_small(best);
    best.accuracy.compression = compression;
    best.accuracy.choices = std::move(choices_);
    remedies.grouped = layers_with(best.taken, Offer::Kind::Groups);
    remedies.unclipped = layers_with(best.taken, Offer::Kind::Extremes).size();
    best.accuracy.widened = layers_with(best.taken, Offer::Kind::Width);
    best.accuracy.remedies = std::move(remedies);
    best.accuracy.layers = std::move(layers);
    return best;
  }

 private:
  [[nodiscard]] Progress task(std::string_view name, std::size_t steps) const {
    return {job_.quantizer.progress, name, steps};
  }
  [[nodiscard]] double aim_db() const {
    const bool classifies = baseline_->answers().size() == 1 && baseline_->answers().front().classifies();
    return job_.precision.min_snr_db.value_or(classifies ? kClassifierAimDb : kUsualAimDb);
  }
  [[nodiscard]] bool suffices(const Candidate& candidate) const { return candidate.accuracy.snr_db >= aim_db(); }
  [[nodiscard]] std::optional<double> max_cost() const {
    return job_.precision.max_cost || job_.precision.min_snr_db ? job_.precision.max_cost : kUsualMaxCost;
  }
  [[nodiscard]] bool may_spend() const {
    return job_.tries_remedies && !job_.engine.capabilities.has("a16w8") && max_cost().value_or(2) > 1;
  }
  [[nodiscard]] bool allows_coarse_tables() const { return aim_db() <= kCoarseTablesDb && job_.plan.is_empty(); }
  [[nodiscard]] Surveyor surveyor() const {
    return {job_.engine, baseline_->answers(), some_of(calibration_, kSamplesForRanges),
            some_of(calibration_, kSamplesForGradients)};
  }
  [[nodiscard]] BalanceOptions balance_options(const Candidate& plain) const {
    const bool is_short = !suffices(plain);
    return {share_of(plain.accuracy.snr_db),
            is_short && job_.may_use_host && has_layers(exact_) && max_cost().value_or(2) > 1, !is_short};
  }

  /// Changes its arguments only when it is done.
  void remedy(Candidate& plain, Remedies& remedies) const {
    if (plain.accuracy.snr_db >= std::max(kBalancedDb, aim_db())) return;
    Balanced form{exact_};
    Candidate best = plain;
    if (std::optional<Balanced> balanced = balance(exact_, surveyor(), balance_options(plain))) {
      // The figure of a model that is all noise doesn't tell whether some of its faults are mended.
      const double doubt_db = plain.accuracy.snr_db < kAllNoiseDb ? kAllNoiseDb : 0;
      if (Candidate other = quantized(balanced->graph); other.accuracy.snr_db + doubt_db > plain.accuracy.snr_db) {
        form = std::move(*balanced);
        best = std::move(other);
      }
    }
    if (may_spend() && !suffices(best)) best = spend(std::move(form.graph), best, form.remedies);
    if (best.accuracy.snr_db <= plain.accuracy.snr_db) return;
    remedies = std::move(form.remedies);
    remedies.plain_snr_db = plain.accuracy.snr_db;
    plain = std::move(best);
  }

  /// Also decides which samples calibrate and which measure.
  Candidate plain() {
    const Samples& all = job_.samples;
    const Graph& reference = job_.reference != nullptr ? *job_.reference : exact_;
    if (job_.validation.count > 0) {
      baseline_.emplace(reference, Samples(), job_.validation);
      return quantized(exact_);
    }
    // The samples of a model with state are consecutive calls, so none can be left out.
    if (has_state(exact_)) {
      baseline_.emplace(reference, Samples{std::min(all.count, kCallsForFigure), all.at}, Samples());
      return quantized(exact_);
    }
    if (all.count >= kFewestToHoldOut && job_.tries_remedies) {
      const std::size_t stride = all.count / std::min(all.count / 4, kMostHeldOut);
      std::vector<std::size_t> seen;
      std::vector<std::size_t> unseen;
      for (std::size_t i = 0; i < all.count; ++i)
        ((i + 1) % stride == 0 && unseen.size() < kMostHeldOut ? unseen : seen).push_back(i);
      calibration_ = picked(all, seen);
      const std::size_t others = std::max(kSamplesForFigure / 2, kSamplesForFigure - unseen.size());
      baseline_.emplace(reference, some_of(calibration_, others), picked(all, unseen));
      Candidate candidate = quantized(exact_);
      if (candidate.accuracy.unseen_loss_db <= kMostUnseenLossDb) return candidate;
      calibration_ = all;
    }
    baseline_.emplace(reference, some_of(all, kSamplesForFigure), Samples());
    return quantized(exact_);
  }

  /// With `offers`, even none, it is a candidate for the shop.
  [[nodiscard]] Candidate quantized(Graph form, const std::optional<std::vector<Offer>>& offers = std::nullopt) const {
    Candidate candidate{.graph = std::move(form), .taken = offers.value_or(std::vector<Offer>())};
    Graph& graph = candidate.graph;
    job_.decompose(graph);
    const auto has = [&](Offer::Kind kind) {
      const std::vector<OriginId> layers = layers_with(candidate.taken, kind);
      return [all = std::set(layers.begin(), layers.end())](OriginId layer) { return all.contains(layer); };
    };
    const auto is_widened = has(Offer::Kind::Width);
    QuantizerOptions options = job_.quantizer;
    options.input_layers = input_layers_;
    options.headroom = [&, is_unclipped = has(Offer::Kind::Extremes)](OriginId layer) {
      return is_widened(layer) ? kWideHeadroom : is_unclipped(layer) ? 1 : 0;
    };
    const OpDef& on_host = job_.engine.op("remix_on_host");
    options.selects = [&](NodeId node) {
      return &graph.op(node) != &on_host && !job_.plan.keeps_float(graph.origin_id(node)) && job_.selects(graph, node);
    };
    if (offers) options.operand_layers = operand_layers_;
    if (offers || !job_.plan.is_empty()) {
      options.width = [&](OriginId layer) {
        const Width usual{.is_wide = job_.engine.capabilities.has("a16w8"),
                          .stays_float = job_.plan.keeps_float(layer)};
        return job_.plan.width_of(layer).value_or(is_widened(layer) ? kSearchedWidth : usual);
      };
    }
    candidate.roundings = quantize(graph, job_.engine, calibration_, options);
    candidate.accuracy = baseline_->measure(with_rounding_of_ports(graph, job_.ports));
    return candidate;
  }

  [[nodiscard]] Choice priced(const Candidate& candidate, const Terms& terms, std::string name) const {
    return choices_.emplace_back(
        Choice{std::move(name), candidate.accuracy.snr_db, job_.price(candidate.graph, terms)});
  }

  std::optional<Compression> compress(Candidate& candidate, const Terms& terms) const {
    if (!job_.precision.max_loss_db && !job_.bytes_to_save) return std::nullopt;
    const double least_db = std::max(candidate.accuracy.snr_db - job_.precision.max_loss_db.value_or(0),
                                     job_.precision.min_snr_db.value_or(-kExactDb));
    return compress_weights(
        candidate, {job_.engine, some_of(calibration_, kSamplesForCompression), baseline_->answers(),
                    [&](const Graph& graph) { return baseline_->measure(with_rounding_of_ports(graph, job_.ports)); },
                    [&](const Candidate& each, std::string name) { return priced(each, terms, std::move(name)); },
                    least_db, job_.bytes_to_save, job_.quantizer.progress});
  }

  /// It comes last, since it makes one layer's bias answer for the errors of others.
  bool try_correcting_drift(Candidate& candidate) const {
    Graph graph = candidate.graph;
    correct_drift(graph, candidate.roundings, some_of(calibration_, kSamplesForDrift), job_.engine);
    Accuracy accuracy = baseline_->measure(with_rounding_of_ports(graph, job_.ports));
    if (accuracy.snr_db < candidate.accuracy.snr_db + kLeastGainDb) return false;
    candidate.graph = std::move(graph);
    candidate.accuracy = std::move(accuracy);
    return true;
  }

  [[nodiscard]] Candidate taking(const std::vector<Offer>& offers, const Groups& groups) const {
    std::vector<std::size_t> splits;
    for (const Offer& each : offers) {
      if (each.kind == Offer::Kind::Groups) splits.push_back(each.split);
    }
    return quantized(groups.with(splits), offers);
  }

  /// Takes more offers, round after round, until the figure suffices or nothing is left to spend.
  [[nodiscard]] Candidate improved(Candidate best, Shop& shop, const Groups& groups) const {
    // One round may do no good, as when a wider grid only shows what a narrower one before it has lost.
    std::optional<Candidate> setback;
    for (int round = 0; round < kRounds && !suffices(best); ++round) {
      const Candidate& last = setback ? *setback : best;
      const std::vector<Offer> offers = shop.more_for(
          last, estimate_damage(last.graph, last.roundings, surveyor().for_weights, baseline_->answers(), job_.engine),
          aim_db());
      if (offers == last.taken) break;
      Candidate next = taking(offers, groups);
      if (next.accuracy.snr_db > best.accuracy.snr_db) {
        best = std::move(next);
        setback.reset();
      } else if (setback) {
        break;
      } else {
        setback = std::move(next);
      }
    }
    if (max_cost() || suffices(best)) return best;
    // The last resort, which also finds what has no gradient.
    Candidate widest = taking(shop.everything_for(best), groups);
    return widest.accuracy.snr_db > best.accuracy.snr_db ? std::move(widest) : std::move(best);
  }

  [[nodiscard]] Shop shop_for(const Candidate& start, const Price& price, const Groups& groups) const {
    Capabilities target = job_.engine.capabilities;
    if (allows_coarse_tables()) target.features.emplace("coarse_tables");
    std::set<OriginId> narrow;
    for (const Rounding& each : start.roundings) {
      if (!target.has("int16") || job_.plan.choice_for(each.layer) != nullptr) narrow.insert(each.layer);
    }
    return {start, price, groups, std::move(target), std::move(narrow), max_cost().value_or(INFINITY)};
  }

  [[nodiscard]] Candidate spend(Graph form, const Candidate& start, Remedies& remedies) const {
    const Groups groups(std::move(form), surveyor(), kLeastGainOfGroup * share_of(aim_db()));
    remedies.price_before = priced(start, {}, "8 bits").price;
    Candidate tried = taking({}, groups);
    Shop shop = shop_for(tried, *remedies.price_before, groups);
    Candidate best = start;
    Progress progress = task("adding bits", kAttempts);
    for (int attempt = 0;; ++attempt, progress.step()) {
      tried = improved(std::move(tried), shop, groups);
      if (tried.accuracy.snr_db < best.accuracy.snr_db + kLeastGainDb && !suffices(tried)) break;
      const Terms terms{allows_coarse_tables() && !layers_with(tried.taken, Offer::Kind::Width).empty(),
                        shop.sram_bytes()};
      const Price price = priced(tried, terms, "groups or 16 bits").price;
      const Shop::Verdict verdict = shop.learn(tried, price);
      if (verdict.is_affordable && (!suffices(best) || price.cycles < remedies.price_after->cycles)) {
        best = tried;
        drop_idle_roundings(best.graph, best.roundings);
        remedies.price_after = price;
        remedies.terms = terms;
      }
      if (attempt + 1 >= (remedies.price_after ? kAttempts : kAttemptsWhileNoneFits)) break;
      if (verdict.kept != tried.taken) {
        tried = taking(verdict.kept, groups);
      } else if (suffices(best) || !verdict.is_affordable) {
        break;
      }
    }
    return best;
  }

  [[nodiscard]] Error too_small(const Candidate& best) const {
    return error("weights that fit in --flash leave {:.1f} dB, which is less than --min-snr {}", best.accuracy.snr_db,
                 aim_db());
  }

  [[nodiscard]] Error out_of_reach(const Candidate& best) const {
    const std::string limit =
        max_cost() ? fmt::format("within --max-cost {}", *max_cost()) : std::string("with 16-bit activations");
    return error("--min-snr {} can't be reached: the best is {:.1f} dB, {}", aim_db(),
                 std::floor(best.accuracy.snr_db * 10) / 10, limit)
        .with_note(job_.ports.has_codes()
                       ? "the figure includes the rounding of --io, and weights keep 8 bits"
                       : "weights keep 8 bits, and modules that --precision names keep their precision")
        .with_help("ask for less, or keep the layers that --accuracy ranks first with --precision MODULE=float");
  }

  const Graph& exact_;
  const QuantizingJob& job_;
  Samples calibration_;
  IdMap<ValueId, OriginId> input_layers_;
  IdMap<OriginId, OriginId> operand_layers_;
  std::optional<Baseline> baseline_;
  mutable std::vector<Choice> choices_;
};

}  // namespace

Accuracy quantize_and_measure(Graph& graph, const QuantizingJob& job) {
  Candidate chosen = Search(graph, job).run();
  graph = std::move(chosen.graph);
  return std::move(chosen.accuracy);
}

}  // namespace rewrite
