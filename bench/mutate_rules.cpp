// Measures how many mechanical mistakes in the shipped rules `rewrite check` catches. Build it with
// `ninja -C build mutate_rules`. docs/reference/figures.md has the result of `mutate_rules rules 300 10 2`. Most
// mutants that survive the long run too are sound: they fire more or less often, or type inference refuses them.
//
//   mutate_rules rules|helpers|definitions [MUTANTS [FACTOR [SEED [FILE.rules]...]]]
//
// It prints a line for each mutant that isn't caught, and then the totals. FACTOR is how much longer the run is that
// decides whether such a mutant changes meaning. A FILE is read in place of the shipped file of its name.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "bench/mutate_rules_edits.hpp"
#include "ir/support/os/parallel.hpp"
#include "patterns/check/check.hpp"
#include "patterns/check/recording.hpp"
#include "patterns/check/search.hpp"

namespace rewrite::bench {
namespace {

using namespace check;

enum class Fate : std::uint8_t { CaughtOnExamples, Caught, Missed, Survived, Inert, Unsound };

constexpr std::array<std::string_view, 6> kFates{
    "caught on the examples",    "caught on generated instances", "missed",
    "survived the long run too", "refused for firing too rarely", "left out, as the original fails too"};

struct Candidate {
  const Subject* subject;
  std::size_t edit;
  std::int64_t family_size;
};

struct Experiment {
  const Library& library;
  std::vector<Recorded> recording;
  std::int64_t factor;

  [[nodiscard]] bool fails(const Subject& subject, std::int64_t instances, std::uint64_t seed) const {
    return search(subject, library, instances, seed).counterexample.has_value();
  }

  /// `rewrite check` runs with seed 0.
  [[nodiscard]] Fate fate_of(const Candidate& candidate, const Rule& mutated) const {
    const Subject& original = *candidate.subject;
    Subject subject = original;
    subject.rule = &mutated;
    subject.mentions = mentions_of(mutated);
    const std::int64_t instances = share_of_instances(kDefaultInstances, candidate.family_size);
    if (mutated.is_definition) {
      if (compare_with_recording(mutated, recording, library)) return Fate::CaughtOnExamples;
    } else {
      const Search found = search(subject, library, instances, 0);
      if (found.counterexample && fails(original, instances, 0)) return Fate::Unsound;
      if (found.counterexample) return fails(subject, 0, 0) ? Fate::CaughtOnExamples : Fate::Caught;
      if (std::ssize(found.fired) < kFewestInstances) return Fate::Inert;
    }
    // The long run also knows the literals that the edit has taken away.
    subject.mentions = original.mentions;
    if (!fails(subject, instances * factor, 1)) return Fate::Survived;
    return fails(original, instances * factor, 1) ? Fate::Unsound : Fate::Missed;
  }
};

/// Every edit of each declaration, in one member of its family. An edit of a helper goes with one of its callers.
std::vector<Candidate> all_candidates(const std::vector<Subject>& subjects, bool in_helpers, const OpTable& ops,
                                      Random& random) {
  std::map<std::string_view, std::vector<const Subject*>> families;
  for (const Subject& subject : subjects) families[subject.rule->name.text()].push_back(&subject);
  std::map<std::string, std::vector<Candidate>> by_edit;
  for (const auto& [name, members] : families) {
    const Subject* member = random.pick(members);
    const Mutant counted(*member->rule, SIZE_MAX, ops);
    for (std::size_t edit = in_helpers ? counted.own_edits : 0; edit < (in_helpers ? counted.edits : counted.own_edits);
         ++edit) {
      const std::string key =
          in_helpers ? Mutant(*member->rule, edit, ops).description : fmt::format("{} {}", name, edit);
      by_edit[key].push_back({member, edit, std::ssize(members)});
    }
  }
  std::vector<Candidate> candidates;
  candidates.reserve(by_edit.size());
  for (const auto& entry : by_edit) candidates.push_back(random.pick(entry.second));
  return candidates;
}

int run(const std::vector<std::string>& arguments) {
  const std::string kind = arguments.empty() ? "" : arguments.front();
  if (kind != "rules" && kind != "helpers" && kind != "definitions")
    throw error("usage: mutate_rules rules|helpers|definitions [MUTANTS [FACTOR [SEED [FILE.rules]...]]]");
  const auto number = [&](std::size_t position, std::int64_t otherwise) {
    return position < arguments.size()
               ? std::max<std::int64_t>(std::strtoll(arguments[position].c_str(), nullptr, 10), 0)
               : otherwise;
  };
  Library library({arguments.begin() + std::min<std::ptrdiff_t>(std::ssize(arguments), 4), arguments.end()});
  Experiment experiment{library, {}, number(2, 20)};
  for (const SourceFile& file : shipped_recordings()) {
    for (Recorded& entry : read_recording(file, library.ops())) experiment.recording.push_back(std::move(entry));
  }
  std::vector<const Rule*> rules = library.rules();
  std::erase_if(rules, [&](const Rule* rule) {
    return kind == "definitions" ? !rule->is_definition || rule->root->vocabulary != Vocabulary::Framework
                                 : rule->is_definition;
  });
  const std::vector<Subject> subjects = subjects_of(rules, library);

  Random random(number(3, 0));
  std::vector<Candidate> candidates = all_candidates(subjects, kind == "helpers", library.ops(), random);
  const std::size_t possible = candidates.size();
  random.shuffle(candidates);
  candidates.resize(std::min<std::size_t>(possible, number(1, 1000)));

  std::vector<Fate> fates(candidates.size());
  parallel_for(std::ssize(candidates), [&](std::int64_t i) {
    const Mutant mutant(*candidates[i].subject->rule, candidates[i].edit, library.ops());
    fates[i] = experiment.fate_of(candidates[i], mutant.rule);
    if (fates[i] <= Fate::Caught) return;
    fmt::print("{}: {} on {}: {}\n", kFates[static_cast<std::size_t>(fates[i])], mutant.rule.name.text(),
               mutant.rule.root->name, mutant.description);
    std::fflush(stdout);
  });

  const auto count = [&](Fate fate) { return std::count(fates.begin(), fates.end(), fate); };
  fmt::print("\n{} of {} possible mutants\n", candidates.size(), possible);
  for (std::size_t fate = 0; fate < kFates.size(); ++fate)
    fmt::print("{:6} {}\n", count(static_cast<Fate>(fate)), kFates[fate]);
  const std::int64_t caught = count(Fate::CaughtOnExamples) + count(Fate::Caught);
  const std::int64_t changed = caught + count(Fate::Missed);
  fmt::print("score: {} of {}, {:.1f}%\n", caught, changed,
             100.0 * static_cast<double>(caught) / static_cast<double>(std::max<std::int64_t>(changed, 1)));
  return 0;
}

}  // namespace
}  // namespace rewrite::bench

int main(int count, char** arguments) {
  try {
    return rewrite::bench::run({arguments + 1, arguments + count});
  } catch (const std::exception& failure) {
    std::fputs(failure.what(), stderr);
    return 1;
  }
}
