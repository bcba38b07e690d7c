#include "patterns/check/search.hpp"

#include <algorithm>
#include <unordered_set>

#include "patterns/check/mutate.hpp"
#include "patterns/check/sweep.hpp"

namespace rewrite::check {
namespace {

using Outcome = Trial::Outcome;

constexpr std::int64_t kUsualMostElements = 1024;
constexpr std::int64_t kDrawsPerInstance = 8;
constexpr std::int64_t kWorkPerInstance = 20'000;
/// A rule that has hardly fired gets this many draws, whatever the budget.
constexpr std::int64_t kDrawsToGetStarted = 20'000;
constexpr int kInputSets = 3;
constexpr int kInputSetsOfStart = 12;
constexpr std::size_t kMostBasesToSweep = 4;

/// Whether it matches other ops than any one example shows.
bool has_spellings(const Pattern& pattern) {
  return pattern.kind == Pattern::Kind::Either || pattern.kind == Pattern::Kind::Through ||
         (pattern.named != nullptr && has_spellings(pattern.named->pattern.value())) ||
         std::ranges::any_of(pattern.parts, has_spellings);
}

class Searcher {
 public:
  Searcher(const Subject& subject, const Library& library, std::uint64_t seed)
      : subject_(subject), library_(library), random_(seed) {
    for (const char c : subject.rule->name.text())
      random_ = Random(mixed(random_.bits(), static_cast<unsigned char>(c)));
    for (const char c : subject.rule->root->name)
      random_ = Random(mixed(random_.bits(), static_cast<unsigned char>(c)));
    for (const Sketch& start : subject.starts) {
      for (const Step& step : start.steps) {
        for (const Type type : step.types) most_elements_ = std::max(most_elements_, 2 * type.size());
      }
    }
  }

  Search run(std::int64_t instances) && {
    for (const Sketch& start : subject_.starts) {
      if (!found_.counterexample) examine(start, kInputSetsOfStart);
    }
    fired_starts_ = found_.fired.size();
    work_ = 0;
    const auto goes_on = [&](std::int64_t draws) {
      const std::int64_t fired = std::ssize(found_.fired);
      if (found_.counterexample || fired >= instances + static_cast<std::int64_t>(fired_starts_)) return false;
      return (fired < kFewestInstances && draws < kDrawsToGetStarted) ||
             (draws < instances * kDrawsPerInstance && work_ < instances * kWorkPerInstance);
    };
    for (std::int64_t draws = 0; goes_on(draws); ++draws) {
      if (std::optional<Sketch> sketch = draw()) examine(std::move(*sketch), kInputSets);
    }
    if (instances > 0 && !found_.counterexample && !found_.fired.empty()) sweep_starts(instances);
    return std::move(found_);
  }

 private:
  /// The instances of the sweep are many and alike, so they count only for a rule that has too few others.
  void sweep_starts(std::int64_t instances) {
    std::vector<Sketch> bases(
        found_.fired.begin(),
        found_.fired.begin() + static_cast<std::ptrdiff_t>(std::max<std::size_t>(fired_starts_, 1)));
    random_.shuffle(bases);
    bases.resize(std::min(bases.size(), kMostBasesToSweep));
    Sweep swept = sweep(subject_, library_, bases, instances, random_);
    found_.counterexample = std::move(swept.counterexample);
    for (Sketch& sketch : swept.fired) {
      if (std::ssize(found_.fired) < std::min(instances, kFewestInstances) && seen_.insert(sketch.fingerprint()).second)
        found_.fired.push_back(std::move(sketch));
    }
  }

  std::optional<Sketch> draw() {
    try {
      if (found_.fired.empty() && !subject_.rule->is_definition && (parents_are_missing() || random_.one_in(3)))
        return sketch_from_pattern(subject_, random_);
      if (parents_are_missing()) return std::nullopt;
      if (has_spellings_ && random_.one_in(4)) return other_spelling();
      Sketch sketch = parent();
      for (int changes = random_.pick({1, 1, 1, 2, 2, 3}); changes > 0; --changes)
        mutate(sketch, subject_.mentions, subject_.targets.size(), random_);
      return sketch;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  /// Made up from the pattern, or else an instance with another of the pattern's ops in one place.
  Sketch other_spelling() {
    const Rule& rule = *subject_.rule;
    if (rule.pattern.kind != Pattern::Kind::Wildcard && random_.one_in(3))
      return sketch_from_pattern(subject_, random_);
    Sketch sketch = parent();
    std::size_t step = random_.below(sketch.steps.size());
    if (sketch.steps[step].is_leaf() || subject_.mentions.matched.empty()) step = sketch.root;
    const OpDef& op = *random_.pick(step == sketch.root ? rule.roots : subject_.mentions.matched);
    exchange_op(sketch, step, op, subject_.mentions, random_);
    sketch.tidy();
    return sketch;
  }

  [[nodiscard]] bool parents_are_missing() const {
    return found_.fired.empty() && missed_.empty() && subject_.starts.empty();
  }

  /// Mostly one on which the rule fires. A miss may be one change away from a case that no such instance leads to.
  const Sketch& parent() {
    if (!subject_.starts.empty() && (random_.one_in(8) || (found_.fired.empty() && missed_.empty())))
      return random_.pick(subject_.starts);
    if (found_.fired.empty() || (!missed_.empty() && random_.one_in(8))) return random_.pick(missed_);
    if (fired_starts_ > 0 && random_.one_in(8)) return found_.fired[random_.below(fired_starts_)];
    return random_.pick(found_.fired);
  }

  void examine(Sketch sketch, int input_sets) {
    const std::uint64_t drawn = sketch.fingerprint();
    if (!seen_.insert(drawn).second) return;
    Miss miss;
    Trial trial = run_trial(subject_, library_, sketch,
                            {most_elements_, input_sets, found_.fired.empty() ? &miss : nullptr, {}, true}, random_);
    work_ += trial.work;
    found_.counterexample = std::move(trial.counterexample);
    if (trial.outcome == Outcome::Invalid) return;
    // Building it may have made it into one that has been seen.
    if (const std::uint64_t built = sketch.fingerprint(); built != drawn && !seen_.insert(built).second) return;
    ++found_.generated;
    if (trial.outcome == Outcome::Missed) return note_miss(std::move(sketch), std::move(miss));
    found_.opaque += trial.outcome == Outcome::Opaque ? 1 : 0;
    // Nothing can be wrong with no elements, so the search must not settle among such instances.
    if (sketch.steps[sketch.root].types.front().size() == 0 && found_.fired.size() >= kFewestInstances &&
        !random_.one_in(4))
      return;
    found_.fired.push_back(std::move(sketch));
  }

  /// Until the rule fires, only the misses that get furthest are kept.
  void note_miss(Sketch sketch, Miss miss) {
    if (found_.fired.empty()) {
      if (found_.closest && miss.progress < found_.closest->progress) return;
      if (!found_.closest || miss.progress > found_.closest->progress) {
        found_.closest = std::move(miss);
        missed_.clear();
      }
    }
    missed_.push_back(std::move(sketch));
  }

  const Subject& subject_;
  const Library& library_;
  Random random_;
  /// The last case of an analysis has every op for a root.
  bool has_spellings_ = has_spellings(subject_.rule->pattern) || subject_.rule->roots.size() > 1;
  std::int64_t most_elements_ = kUsualMostElements;
  std::int64_t work_ = 0;
  std::size_t fired_starts_ = 0;
  std::vector<Sketch> missed_;
  std::unordered_set<std::uint64_t> seen_;
  Search found_;
};

}  // namespace

Search search(const Subject& subject, const Library& library, std::int64_t instances, std::uint64_t seed) {
  return Searcher(subject, library, seed).run(instances);
}

}  // namespace rewrite::check
