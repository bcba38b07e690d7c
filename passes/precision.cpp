#include "passes/precision.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/order.hpp"
#include "ir/support/bisect.hpp"
#include "ir/support/diagnostic.hpp"
#include "passes/simulation.hpp"

namespace rewrite {
namespace {

/// Every compilation pays for the first, and each layer takes a run for each of the second.
constexpr std::size_t kSamplesForFigure = 2;
constexpr std::size_t kSamplesForLayers = 1;
/// A figure that the user relies on needs more.
constexpr std::size_t kSamplesForPromise = 32;
constexpr std::size_t kSamplesForSearch = 4;

/// The search outranks the scheme, and the user's patterns outrank both.
constexpr std::size_t kSearchRank = 1;
constexpr std::size_t kFirstPatternRank = 2;

/// `name` and the modules that hold it.
void add_with_parents(std::set<std::string_view>& names, std::string_view name) {
  while (!name.empty() && names.insert(name).second) {
    const std::size_t dot = name.rfind('.');
    name = name.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
}

Error no_match(const std::string& pattern, const std::set<std::string_view>& modules) {
  const Error failure = error("the pattern `{}` of --precision matches no module", pattern);
  if (modules.empty()) return failure.with_help("the model has no submodules; `*` matches all of it");
  const std::string guess = did_you_mean(pattern, {modules.begin(), modules.end()});
  return failure
      .with_note("a module that is folded into another, as a batch norm into its convolution, goes by one name")
      .with_help(guess.empty() ? fmt::format("modules have names like `{}`; --accuracy lists more", *modules.rbegin())
                               : guess);
}

struct Candidate {
  Graph graph;
  std::vector<Rounding> roundings;
  Accuracy accuracy;
};

class Chooser {
 public:
  Chooser(const Graph& exact, const QuantizingJob& job)
      : exact_(exact),
        job_(job),
        baseline_(exact, job.samples, job.min_snr_db ? kSamplesForPromise : kSamplesForFigure) {}

  [[nodiscard]] Candidate choose() const {
    Candidate chosen = quantized({});
    if (job_.min_snr_db && !suffices(chosen)) chosen = widen(chosen);
    if (job_.measures_layers) {
      const Baseline few(exact_, job_.samples, kSamplesForLayers);
      chosen.accuracy.layers = Simulation(chosen.graph, chosen.roundings, few).measure_layers();
    }
    return chosen;
  }

 private:
  [[nodiscard]] bool suffices(const Candidate& candidate) const {
    return candidate.accuracy.snr_db >= job_.min_snr_db.value_or(-kExactDb);
  }

  [[nodiscard]] Candidate quantized(std::span<const OriginId> widened) const {
    IdMap<OriginId, bool> is_widened;
    for (const OriginId layer : widened) is_widened[layer] = true;
    QuantizerOptions options = job_.quantizer;
    options.selects = [&](NodeId node) {
      return !job_.plan.keeps_float(exact_.origin_id(node)) &&
             (!job_.quantizer.selects || job_.quantizer.selects(node));
    };
    if (!widened.empty() || !job_.plan.is_empty()) {
      options.width = [&](OriginId layer) {
        const Width usual{.is_wide = job_.engine.capabilities.has("a16w8"),
                          .stays_float = job_.plan.keeps_float(layer)};
        const Width searched{.is_wide = true, .rank = kSearchRank, .claims_operands = false};
        return job_.plan.width_of(layer).value_or(is_widened.get(layer) ? searched : usual);
      };
    }
    Candidate candidate{exact_};
    candidate.roundings = quantize(candidate.graph, job_.engine, job_.samples, options);
    candidate.accuracy = {baseline_.snr_db(candidate.graph), {}, {widened.begin(), widened.end()}};
    return candidate;
  }

  /// Those that are free to widen, by the damage that their activations do.
  [[nodiscard]] std::vector<OriginId> ranked_layers(const Candidate& plain) const {
    const Baseline few(exact_, job_.samples, kSamplesForLayers);
    const Simulation simulation(plain.graph, plain.roundings, few);
    const std::vector<double> figures = simulation.activations_alone_db();
    std::vector<OriginId> layers = simulation.layers();
    IdMap<OriginId, double> figure_of;
    for (const auto& [layer, figure] : ranges::views::zip(layers, figures)) figure_of[layer] = figure;
    std::erase_if(layers, [&](OriginId layer) { return job_.plan.choice_for(layer) != nullptr; });
    std::ranges::stable_sort(layers, [&](OriginId a, OriginId b) { return figure_of.get(a) < figure_of.get(b); });
    return layers;
  }

  /// How many of the first layers it takes, if 16 bits were exact. That needs no calibration.
  [[nodiscard]] std::size_t estimate_count(const Candidate& plain, std::span<const OriginId> layers) const {
    const Baseline some(exact_, job_.samples, kSamplesForSearch);
    const Simulation simulation(plain.graph, plain.roundings, some);
    return bisect(0, layers.size(),
                  [&](std::size_t count) { return simulation.snr_db_sparing(layers.first(count)) >= job_.min_snr_db; });
  }

  /// Starts at the estimate, and takes ever longer strides away from it until the answer lies between two trials.
  [[nodiscard]] Candidate widen(const Candidate& plain) const {
    const std::vector<OriginId> layers = ranked_layers(plain);
    std::optional<Candidate> fewest;
    double best_db = plain.accuracy.snr_db;
    std::size_t failing = 0;
    std::size_t enough = layers.size() + 1;
    std::size_t count = estimate_count(plain, layers);
    for (std::size_t stride = 1; failing + 1 < enough; stride *= 2) {
      Candidate candidate = quantized(std::span(layers).first(count));
      best_db = std::max(best_db, candidate.accuracy.snr_db);
      const bool passes = suffices(candidate);
      if (passes) fewest = std::move(candidate);
      (passes ? enough : failing) = count;
      const std::size_t step = std::clamp<std::size_t>((enough - failing) / 2, 1, stride);
      count = passes ? count - step : count + step;
    }
    if (fewest) return std::move(*fewest);
    throw error("--min-snr {} can't be reached: the best is {:.1f} dB, with 16-bit activations",
                job_.min_snr_db.value_or(0), std::floor(best_db * 10) / 10)
        .with_note("weights keep 8 bits, and modules that --precision names keep their precision")
        .with_help("ask for less, or keep the layers that --accuracy ranks first with --precision MODULE=float");
  }

  const Graph& exact_;
  const QuantizingJob& job_;
  Baseline baseline_;
};

}  // namespace

bool covers_module(std::string_view pattern, std::string_view module) {
  // On a mismatch, only the latest star needs to take more.
  std::size_t in_pattern = 0;
  std::size_t in_module = 0;
  std::optional<std::pair<std::size_t, std::size_t>> retry;
  while (in_pattern < pattern.size() || (in_module < module.size() && module[in_module] != '.')) {
    const bool both_go_on = in_pattern < pattern.size() && in_module < module.size();
    if (in_pattern < pattern.size() && pattern[in_pattern] == '*') {
      retry = {++in_pattern, in_module};
    } else if (both_go_on && (pattern[in_pattern] == '?' || pattern[in_pattern] == module[in_module])) {
      ++in_pattern;
      ++in_module;
    } else if (retry && retry->second < module.size()) {
      in_pattern = retry->first;
      in_module = ++retry->second;
    } else {
      return false;
    }
  }
  return true;
}

PrecisionPlan::PrecisionPlan(const Graph& graph, std::vector<ModulePrecision> modules) : modules_(std::move(modules)) {
  if (modules_.empty()) return;
  std::set<std::string_view> names;
  std::vector<bool> matches(modules_.size());
  for (const NodeId node : topological_order(graph)) {
    const Origin* origin = graph.origin(node);
    if (origin == nullptr || graph.operands(node).empty() || graph.result_count(node) == 0) continue;
    add_with_parents(names, origin->module);
    for (const auto& [i, choice] : ranges::views::enumerate(modules_)) {
      if (!covers_module(choice.pattern, origin->module)) continue;
      matches[i] = true;
      choices_[graph.origin_id(node)] = i;
    }
  }
  for (const auto& [i, choice] : ranges::views::enumerate(modules_)) {
    if (!matches[i]) throw no_match(choice.pattern, names);
  }
}

const ModulePrecision* PrecisionPlan::choice_for(OriginId layer) const {
  const std::optional<std::size_t> choice = choices_.get(layer);
  return choice ? &modules_[*choice] : nullptr;
}

bool PrecisionPlan::keeps_float(OriginId layer) const {
  const ModulePrecision* choice = choice_for(layer);
  return choice != nullptr && choice->precision == Precision::Float;
}

std::optional<Width> PrecisionPlan::width_of(OriginId layer) const {
  const std::optional<std::size_t> choice = choices_.get(layer);
  if (!choice || keeps_float(layer)) return std::nullopt;
  return Width{.is_wide = modules_[*choice].precision == Precision::A16W8, .rank = kFirstPatternRank + *choice};
}

Accuracy quantize_and_measure(Graph& graph, const QuantizingJob& job) {
  Candidate chosen = Chooser(graph, job).choose();
  graph = std::move(chosen.graph);
  return std::move(chosen.accuracy);
}

}  // namespace rewrite
