#include "patterns/check/check.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include <range/v3/view/zip.hpp>

#include "ir/framework.hpp"
#include "ir/support/os/file.hpp"
#include "ir/support/os/parallel.hpp"
#include "ir/support/os/paths.hpp"
#include "ir/support/words.hpp"
#include "patterns/check/findings.hpp"
#include "patterns/check/interplay.hpp"
#include "patterns/check/proof/proof.hpp"
#include "patterns/check/recording.hpp"
#include "patterns/check/search.hpp"
#include "patterns/check/shrink.hpp"
#include "patterns/tools/test_runner.hpp"

namespace rewrite::check {
namespace {

constexpr std::int64_t kLongerSearch = 10;

RuleVerdict verdict_on(const Rule& rule, std::size_t instances, const std::optional<Diagnostic>& finding,
                       const proof::Outcome& proof) {
  if (finding && finding->severity == Severity::Error) return {&rule, false, "failed: " + finding->message};
  if (proof.is_proved) return {&rule, true, "proved within these bounds: " + proof.text};
  const std::string why = proof.text.empty() ? "" : "; not proved, because " + proof.text;
  return {&rule, false, "tested on " + counted(instances, "instance") + why, proof.text == proof::kNoSolver};
}

class Checker {
 public:
  Checker(Library& library, const CheckOptions& options) : library_(library), options_(options), cycles_(library) {
    std::vector<const Rule*> chosen;
    for (const Rule* rule : library.rules()) {
      if (!is_chosen(*rule)) continue;
      chosen.push_back(rule);
      ++family_sizes_[rule->name.text()];
      if (rule->is_definition && rule->root->vocabulary == Vocabulary::Framework) load_recording(*rule->span().file);
    }
    subjects_ = subjects_of(chosen, library);
    if (options.member != nullptr)
      std::erase_if(subjects_, [&](const Subject& subject) { return subject.rule != options.member; });
  }

  CheckReport run() {
    std::vector<std::optional<Diagnostic>> findings(subjects_.size());
    std::vector<std::size_t> instances(subjects_.size());
    std::vector<proof::Outcome> proofs(subjects_.size());
    Progress progress(options_.progress, "checking", subjects_.size());
    parallel_for(std::ssize(subjects_), [&](std::int64_t i) {
      findings[i] =
          subjects_[i].rule->is_definition ? check_definition(subjects_[i]) : check_rule(subjects_[i], instances[i]);
      if (options_.proves && !subjects_[i].rule->is_definition) proofs[i] = try_to_prove(subjects_[i], findings[i]);
      progress.step();
    });
    CheckReport report;
    std::set<std::pair<std::string, Severity>> places;
    for (auto&& [subject, count, finding, proof] : ranges::views::zip(subjects_, instances, findings, proofs)) {
      ++(subject.rule->is_definition ? report.definitions : report.rules);
      report.instances += count;
      if (!subject.rule->is_definition) report.verdicts.push_back(verdict_on(*subject.rule, count, finding, proof));
      if (finding && places.emplace(finding->place, finding->severity).second)
        report.findings.push_back(std::move(*finding));
    }
    return report;
  }

 private:
  [[nodiscard]] bool is_chosen(const Rule& rule) const {
    const std::vector<std::string>& files = options_.files;
    // A definition that a later one has replaced is no longer what its name means.
    return (files.empty() || std::ranges::find(files, rule.span().file->name) != files.end()) &&
           rule.name.text().find(options_.only) != std::string_view::npos &&
           (!rule.is_definition || library_.ops().find(rule.root->name) == rule.root);
  }

  /// The shipped recordings, and `FILE.recorded` beside `FILE.rules`.
  void load_recording(const SourceFile& rules) {
    const auto add = [&](const SourceFile& file) {
      for (Recorded& entry : read_recording(file, library_.ops())) recording_.push_back(std::move(entry));
    };
    if (recorded_for_.empty()) std::ranges::for_each(shipped_recordings(), add);
    const std::string path = recording_beside(rules);
    if (!recorded_for_.insert(&rules).second || !path_exists(path)) return;
    add(files_.emplace_back(SourceFile{path, contents_.emplace_back(read_file(path)).text()}));
  }

  static std::string recording_beside(const SourceFile& rules) {
    return rules.name.substr(0, rules.name.size() - extension_of(rules.name).size()) + ".recorded";
  }

  [[nodiscard]] std::optional<Diagnostic> check_definition(const Subject& subject) const {
    const Rule& rule = *subject.rule;
    const std::string_view name = rule.name.text();
    const auto is_recorded = [&](const Recorded& entry) { return entry.calls(*rule.root); };
    if (std::ranges::any_of(recording_, is_recorded)) return compare_with_recording(rule, recording_, library_);
    if (subject.starts.empty())
      return finding(rule.span(), fmt::format("`{}` has no example", name), "add an `example` after it");
    const Search found = search(subject, library_, 0, options_.seed);
    if (found.counterexample) return describe(*found.counterexample, subject);
    if (found.fired.empty())
      return finding(rule.span(), fmt::format("`{}` can't be run on its examples", name), "`rewrite test` shows why");
    const Framework* framework = framework_of(*rule.root);
    if (framework == nullptr) return std::nullopt;
    const bool is_shipped = rule.batch == 0;
    return finding(rule.span(), fmt::format("`{}` has no results from {} to be compared with", name, framework->judge),
                   fmt::format("run {}{}", framework->recorder,
                               is_shipped ? "" : " to make " + recording_beside(*rule.span().file)),
                   is_shipped ? Severity::Error : Severity::Warning);
  }

  [[nodiscard]] std::optional<Diagnostic> check_rule(const Subject& subject, std::size_t& instances) const {
    const Rule& rule = *subject.rule;
    const std::string_view name = rule.name.text();
    const std::int64_t wanted = share_of_instances(options_.instances, family_sizes_.at(name));
    Search found = search(subject, library_, wanted, options_.seed);
    instances = found.fired.size();
    if (found.counterexample) {
      Random random(options_.seed);
      return describe(shrunk(std::move(*found.counterexample), subject, library_, random), subject);
    }
    if (std::ssize(found.fired) < std::clamp<std::int64_t>(wanted, 1, kFewestInstances))
      return describe_rare_firing(found, subject);
    if (const std::optional<Cycle> cycle = cycles_.confirm(subject, found.fired)) return describe(*cycle);
    // What sets a rule apart may be a rare case, so it gets a longer search before it is called shadowed.
    if (shadowing_rule(subject, found.fired, library_) != nullptr)
      found.fired = search(subject, library_, kLongerSearch * std::max(wanted, kDefaultInstances), options_.seed).fired;
    if (const Rule* earlier = shadowing_rule(subject, found.fired, library_)) {
      Diagnostic described =
          finding(rule.span(), fmt::format("`{}` is shadowed by `{}`", name, earlier->name.text()),
                  rule.version > 1 ? fmt::format("remove it, or add `before {}`", earlier->name.text())
                                   : "remove it, or give it a higher `priority`");
      described.notes.push_back(
          fmt::format("that rule, at {}, is tried first, and fires on all {} instances on which this one does",
                      earlier->span().place(), found.fired.size()));
      return described;
    }
    if (found.opaque == std::ssize(found.fired)) {
      return finding(rule.span(),
                     fmt::format("the results of `{}` can't be compared, because an op has no definition", name),
                     "give each op that it matches or builds a definition", Severity::Warning);
    }
    if (!subject.starts.empty()) return std::nullopt;
    return finding(rule.span(),
                   fmt::format("`{}` has no example or test, so it was checked only on guesses from its pattern", name),
                   "add an `example` after it", rule.batch == 0 ? Severity::Error : Severity::Warning);
  }

  /// A counterexample becomes the rule's finding.
  [[nodiscard]] proof::Outcome try_to_prove(const Subject& subject, std::optional<Diagnostic>& found) const {
    if (found && found->severity == Severity::Error) return {};
    const std::int64_t effort = std::max<std::int64_t>(options_.instances / kDefaultInstances, 1);
    proof::Outcome outcome = proof::prove(subject, library_, options_.seed, effort);
    Random random(options_.seed);
    if (outcome.counterexample) found = describe(shrunk(*outcome.counterexample, subject, library_, random), subject);
    return outcome;
  }

  Library& library_;
  const CheckOptions& options_;
  CycleFinder cycles_;
  std::vector<Subject> subjects_;
  std::map<std::string_view, std::int64_t> family_sizes_;
  std::set<const SourceFile*> recorded_for_;
  std::deque<Bytes> contents_;
  std::deque<SourceFile> files_;
  std::vector<Recorded> recording_;
};

}  // namespace

std::int64_t share_of_instances(std::int64_t instances, std::int64_t members) {
  return std::min(instances, std::max(3 * instances / members, (instances + 3) / 4));
}

}  // namespace rewrite::check

namespace rewrite {

std::size_t CheckReport::count(Severity severity) const {
  return std::ranges::count_if(findings, [&](const Diagnostic& each) { return each.severity == severity; });
}

CheckReport check_rules(Library& library, const CheckOptions& options) {
  return check::Checker(library, options).run();
}

std::string how_checked(Library& library, const Rule& rule) {
  const CheckReport report =
      check_rules(library, {.only = std::string(rule.name.text()), .member = &rule, .proves = true});
  if (!report.verdicts.empty()) return report.verdicts.front().text;
  if (!report.findings.empty()) return report.findings.front().message;
  const Framework* framework = framework_of(*rule.root);
  return framework != nullptr ? fmt::format("compared with {}'s recorded results", framework->judge)
                              : "run on its examples";
}

}  // namespace rewrite
