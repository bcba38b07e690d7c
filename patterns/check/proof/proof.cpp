#include "patterns/check/proof/proof.hpp"

#include "ir/support/words.hpp"
#include "patterns/check/check.hpp"
#include "patterns/check/proof/prover.hpp"

namespace rewrite::proof {
namespace {

constexpr Bounds kWhole{4, 0, 3};
/// Where that is too much, these two stand for it: the first with every variant, the second with a few.
constexpr Bounds kSmall{2, 0, 2};
constexpr Bounds kLarge{4, 1, 3};
constexpr std::int64_t kHighestRank = 8;

constexpr std::int64_t kWorkOfRule = 160'000'000;
constexpr std::int64_t kSolverStepsOfQuestion = 300'000;
/// The shipped rules are a thousand, and a user's are few.
constexpr std::int64_t kEffortForUsers = 6;
/// A proof takes the larger of two spaces, and further variants, only while it needs less than this.
constexpr std::int64_t kWorkToSpare = 8'000'000;
constexpr std::int64_t kWorkToSpareForUsers = 300'000'000;
constexpr std::size_t kMostVariants = 4;
constexpr int kProbes = 100;
constexpr std::size_t kMostProducers = 6;
constexpr std::size_t kMostFeatures = 6;

std::string to_string(const Bounds& bounds) {
  return fmt::format("ranks up to {} and sizes {} to {}", bounds.rank, bounds.least_size, bounds.most_size);
}

class Attempt {
 public:
  Attempt(Task& task, OpenRule& rule) : task_(task), prover_(task, rule), random_(0) {}

  /// Returns the bounds.
  std::string run() {
    const double whole = estimate(kWhole);
    const double small = estimate(kSmall);
    std::string bounds;
    if (is_within(whole, task_.spare_work)) {
      sweep(kWhole);
      bounds = to_string(kWhole);
    } else {
      // What would be given up later is given up now.
      afford(small + (fired_.empty() ? 0 : estimate(kLarge, fired_.begin()->second.variants)));
      sweep(kSmall);
      if (fired_.empty()) estimate(kLarge, {}, 10 * kProbes);
      bounds = fired_.empty() ? to_string(kSmall) : sweep_variants(kLarge) + "; otherwise " + to_string(kSmall);
    }
    if (const Bounds tall{rank_of_examples(), 1, 2}; fired_.empty() && tall.rank > kLarge.rank) {
      estimate(tall, {}, 10 * kProbes);
      if (!fired_.empty()) bounds = sweep_variants(tall, true) + "; otherwise " + bounds;
    }
    if (instances_ == 0) throw Unproved{"it fires on no instance within the bounds of a proof"};
    prover_.settle(true);
    return fmt::format("{} ({}{})", bounds, counted(instances_, "instance"), prover_.used_solver() ? ", with Z3" : "");
  }

 private:
  struct Firing {
    std::vector<Variant> variants;
    std::uint64_t ops = 0;
  };

  [[nodiscard]] bool is_within(double work, std::int64_t budget) const {
    return static_cast<double>(task_.work) + work <= static_cast<double>(budget);
  }

  void afford(double work) const {
    if (!is_within(work, task_.most_work)) throw Unproved{"it has too many instances"};
  }

  bool examine(const Bounds& bounds, Choices& choices) {
    const std::optional<std::uint64_t> ops = prover_.examine(bounds, choices);
    // An estimate may be low, and it would be a waste to stop just short of the end.
    afford(-0.5 * static_cast<double>(task_.most_work));
    if (ops == 0 && sides_of(choices.variants()) != 0)
      missed_.try_emplace(sides_of(choices.variants()), choices.variants());
    if (ops.value_or(0) == 0) return false;
    positions_.clear();
    for (const Variant& variant : choices.variants()) positions_.push_back(variant.position);
    Firing& firing = fired_[positions_];
    if (firing.ops == 0) firing.variants = choices.variants();
    firing.ops |= *ops;
    return true;
  }

  /// The work of a sweep, from some of its instances, as in Knuth's estimate of a backtracking search.
  double estimate(const Bounds& bounds, const std::vector<Variant>& fixed = {}, int probes = kProbes) {
    Choices choices(fixed, &random_);
    double work = 0;
    for (int probe = 0; probe < probes; ++probe, choices.advance()) {
      examine(bounds, choices);
      work += choices.breadth() * static_cast<double>(prover_.usual_work());
    }
    return work / probes;
  }

  void sweep(const Bounds& bounds, const std::vector<Variant>& fixed = {}) {
    Choices choices(fixed);
    do {
      instances_ += examine(bounds, choices) ? 1 : 0;
      prover_.settle(false);
    } while (choices.advance());
  }

  /// Each alternative of the pattern takes the first variants on which it has fired, or else missed. With work to
  /// spare, there follow those for which the rule builds other ops, and then any.
  std::string sweep_variants(const Bounds& bounds, bool with_large = false) {
    enum class Round : std::uint8_t { Needed, OtherOps, Any };
    std::map<std::vector<std::size_t>, Firing> waiting = fired_;
    std::map<std::uint64_t, std::uint64_t> ops_by_sides;
    std::vector<std::string> swept;
    const auto sweep_once = [&](const std::vector<Variant>& variants) {
      sweep(bounds, variants);
      if (with_large) sweep(kLarge, variants);
      if (std::string text = describe(variants); std::ranges::count(swept, text) == 0) swept.push_back(text);
    };
    for (const Round round : {Round::Needed, Round::OtherOps, Round::Any}) {
      for (auto& [positions, firing] : waiting) {
        std::uint64_t& ops = ops_by_sides[sides_of(firing.variants)];
        const bool is_due = round == Round::Needed ? ops == 0 : round == Round::Any || (firing.ops & ~ops) != 0;
        if (firing.ops == 0 || !is_due) continue;
        if (round != Round::Needed && (swept.size() >= kMostVariants || !is_within(0, task_.spare_work))) break;
        ops |= std::exchange(firing.ops, 0);
        const double work = estimate(bounds, firing.variants);
        if (round == Round::Needed) afford(work);
        if (round != Round::Needed && !is_within(work, task_.spare_work)) break;
        sweep_once(firing.variants);
      }
    }
    for (const auto& [sides, variants] : std::map(missed_)) {
      if (ops_by_sides.try_emplace(sides).second) sweep_once(variants);
    }
    const bool has_sides = ops_by_sides.size() > 1;
    return fmt::format("{}{} for {}{}", with_large ? to_string(kLarge) + ", and " : "", to_string(bounds),
                       has_sides ? "each alternative, with " : "", joined(swept, has_sides ? " or " : " and "));
  }

  static std::uint64_t sides_of(const std::vector<Variant>& variants) {
    std::uint64_t hash = 0;
    for (const Variant& variant : variants) hash = variant.name == kSide ? check::mixed(hash, variant.position) : hash;
    return hash;
  }

  [[nodiscard]] std::string describe(const std::vector<Variant>& variants) const {
    std::vector<std::string> parts;
    for (const auto& [site, name, value, position] : variants) {
      if (name == kSide) continue;
      if (name == kTarget) {
        const Capabilities& target = task_.subject.targets[position];
        for (const std::string& feature : target.features) parts.push_back("has " + feature);
        for (const auto& [setting, number] : target.settings)
          parts.push_back(setting + ": " + rewrite::to_string(number));
      } else if (value.kind() == Attr::Kind::String) {
        if (value.string() != "input") parts.push_back(fmt::format("{} is {}", name, value.string()));
      } else {
        parts.push_back(fmt::format("{}: {}", name, rewrite::to_string(value)));
      }
    }
    return "(" + joined(parts) + ")";
  }

  [[nodiscard]] std::int64_t rank_of_examples() const {
    std::int64_t rank = 0;
    for (const check::Sketch& start : task_.subject.starts) {
      for (const check::Step& step : start.steps) rank = std::max<std::int64_t>(rank, step.types.front().rank());
    }
    return std::min(rank, kHighestRank);
  }

  Task& task_;
  Prover prover_;
  check::Random random_;
  std::size_t instances_ = 0;
  std::vector<std::size_t> positions_;
  std::map<std::vector<std::size_t>, Firing> fired_;      ///< by the positions of the variants
  std::map<std::uint64_t, std::vector<Variant>> missed_;  ///< the first for each choice of alternatives
};

/// Starts again whenever the space grows.
std::string prove_open(Task& task, OpenRule& rule) {
  task.producers.clear();
  for (std::size_t producers = 0; producers <= kMostProducers; ++producers) {
    try {
      return Attempt(task, rule).run();
    } catch (const NewProducer& asked) {
      task.producers[asked.site].push_back(asked.op);
    }
  }
  throw Unproved{"it looks too far past its pattern"};
}

}  // namespace

Outcome prove(const check::Subject& subject, const Library& library, std::uint64_t seed, std::int64_t effort) {
  const Rule& rule = *subject.rule;
  if (rule.tolerance.floats != 0 || rule.tolerance.steps != 0) return {.text = "it is not exact"};
  if (subject.mentions.features.size() > kMostFeatures) return {.text = "it asks about too many features"};
  for (const Rule* other : library.rules()) {
    const auto is_its_op = [&](const OpDef* op) { return other->is_definition && other->root == op; };
    const check::Mentions& used = subject.mentions;
    if ((std::ranges::any_of(used.matched, is_its_op) || std::ranges::any_of(used.built, is_its_op)) &&
        needs_constants(other->body))
      return {.text = fmt::format("`{}` reads the values of a constant", other->root->name)};
  }
  const bool is_shipped = rule.batch == 0;
  // A family gets less than its members would alone, and so do the ops at which one pattern can match.
  const std::int64_t roots = std::ssize(rule.roots);
  const std::int64_t members = roots * std::ssize(library.rules_named(rule.name.text()));
  const std::int64_t share =
      (is_shipped ? roots : 1) * check::share_of_instances(kWorkOfRule, is_shipped ? members : 1);
  Task task{subject,
            library,
            seed,
            effort * share * (is_shipped ? 1 : kEffortForUsers),
            effort * (is_shipped ? kWorkToSpare : kWorkToSpareForUsers),
            kSolverStepsOfQuestion * (is_shipped ? 1 : kEffortForUsers)};
  std::string reason;
  for (const bool guesses : {true, false}) {
    std::optional<OpenRule> open;
    try {
      return {true, prove_open(task, open.emplace(rule, guesses))};
    } catch (Refuted& refuted) {
      return {.counterexample = std::move(refuted.counterexample)};
    } catch (const Unproved& unproved) {
      reason = unproved.reason;
    }
    if (!open || !open->has_guesses()) break;
  }
  return {.text = reason};
}

}  // namespace rewrite::proof
