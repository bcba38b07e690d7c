#include "patterns/check/check.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include <unistd.h>

#include "ir/support/file.hpp"
#include "ir/support/parallel.hpp"
#include "ir/text/print.hpp"
#include "patterns/check/interplay.hpp"
#include "patterns/check/recording.hpp"
#include "patterns/check/search.hpp"
#include "patterns/test_runner.hpp"

namespace rewrite::check {
namespace {

constexpr std::int64_t kLongerSearch = 10;

Diagnostic finding(Span span, std::string message, std::string help, Severity severity = Severity::Error) {
  Diagnostic found = Diagnostic::at(span, std::move(message));
  found.help = std::move(help);
  found.severity = severity;
  return found;
}

std::string indented(std::string text) {
  for (std::size_t at = 0; (at = text.find('\n', at)) != std::string::npos; ++at) text.insert(at + 1, "  ");
  return text;
}

/// The graph with its inputs' contents, as a test of the rule.
std::string as_test(const Counterexample& found, const Subject& subject) {
  std::string features;
  for (const std::string& feature : subject.targets[found.sketch.target].features)
    features += (features.empty() ? " with " : ", ") + quoted(feature);
  for (const auto& [name, value] : subject.targets[found.sketch.target].settings)
    features += fmt::format("{}{} = {}", features.empty() ? " with " : ", ", quoted(name), to_string(value));
  return fmt::format("test {}{}:\n  given {}\n  expect unchanged", subject.rule->name.text(), features,
                     indented(print_graph(with_inputs(found.given, found.inputs), {.nested = true})));
}

Diagnostic describe(const Counterexample& found, const Subject& subject) {
  Diagnostic described =
      finding(subject.rule->span(), fmt::format("`{}` {}", subject.rule->name.text(), found.fault),
              found.rewritten ? "add a guard or mend the replacement; if it only approximates, say so with `within`"
                              : "add a guard or mend the replacement");
  described.notes.push_back("this test shows it:\n" + as_test(found, subject));

  if (found.rewritten)
    described.notes.push_back("the rule gives\n" +
                              print_graph(*found.rewritten, {.most_elements = 16, .nested = true}));
  return described;
}

Diagnostic describe(const Cycle& cycle) {
  std::vector<std::string_view> names;
  std::vector<std::string> notes;
  for (const Rule* rule : cycle.rules) {
    if (std::find(names.begin(), names.end(), rule->name.text()) != names.end()) continue;
    names.push_back(rule->name.text());
    if (names.size() > 1) notes.push_back(fmt::format("`{}` is at {}", names.back(), rule->span().place()));
  }
  std::string listed;
  for (const std::string_view name : names)
    listed += fmt::format("{}`{}`", listed.empty() ? "" : name == names.back() ? " and " : ", ", name);
  Diagnostic described =
      finding(cycle.rules.front()->span(), listed + (names.size() == 1 ? " feeds itself" : " feed each other"),
              "add a guard, so that no rule matches what it or another has just made");
  described.notes = std::move(notes);
  described.notes.push_back("rewriting never ends on\n" +
                            print_graph(rebuilt(cycle.start).graph, {.most_elements = 16, .nested = true}));
  return described;
}

bool lies_in_guard(Span span, const Rule& rule) {
  return std::any_of(rule.body.clauses.begin(), rule.body.clauses.end(), [&](const Clause& clause) {
    return clause.kind == Clause::Kind::If && clause.value.span.file == span.file &&
           clause.value.span.offset == span.offset;
  });
}

Diagnostic describe_rare_firing(const Search& found, const Subject& subject) {
  const Rule& rule = *subject.rule;
  const std::string_view name = rule.name.text();
  const std::string help = "give it an `example` on which it fires, or loosen its guards";
  if (!found.fired.empty()) {
    return finding(rule.span(),
                   fmt::format("`{}` fires too rarely to be checked: on {} of {} instances", name, found.fired.size(),
                               found.generated),
                   "give it more examples that differ from each other, or loosen its guards");
  }
  if (found.closest && lies_in_guard(found.closest->span, rule)) {
    Diagnostic described = finding(found.closest->span, fmt::format("this guard of `{}` never holds", name), help);
    described.notes.push_back(
        fmt::format("of {} instances, the closest missed because {}", found.generated, found.closest->text));
    return described;
  }
  Diagnostic described = finding(rule.span(), fmt::format("`{}` never fires on `{}`", name, rule.root->name), help);
  if (found.closest)
    described.notes.push_back(
        fmt::format("the closest miss is at {}: {}", found.closest->span.place(), found.closest->text));
  return described;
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
  }

  CheckReport run() {
    std::vector<std::optional<Diagnostic>> findings(subjects_.size());
    std::vector<std::size_t> instances(subjects_.size());
    parallel_for(std::ssize(subjects_), [&](std::int64_t i) {
      findings[i] =
          subjects_[i].rule->is_definition ? check_definition(subjects_[i]) : check_rule(subjects_[i], instances[i]);
    });
    CheckReport report;
    std::set<std::pair<std::string, Severity>> places;
    for (std::size_t i = 0; i < subjects_.size(); ++i) {
      ++(subjects_[i].rule->is_definition ? report.definitions : report.rules);
      report.instances += instances[i];
      if (findings[i] && places.emplace(findings[i]->place, findings[i]->severity).second)
        report.findings.push_back(std::move(*findings[i]));
    }
    return report;
  }

 private:
  [[nodiscard]] bool is_chosen(const Rule& rule) const {
    const std::vector<std::string>& files = options_.files;
    // A definition that a later one has replaced is no longer what its name means.
    return (files.empty() || std::find(files.begin(), files.end(), rule.span().file->name) != files.end()) &&
           rule.name.text().find(options_.only) != std::string_view::npos &&
           (!rule.is_definition || library_.ops().find(rule.root->name) == rule.root);
  }

  /// The shipped recording, and `FILE.recorded` beside `FILE.rules`.
  void load_recording(const SourceFile& rules) {
    const auto add = [&](const SourceFile& file) {
      for (Recorded& entry : read_recording(file, library_.ops())) recording_.push_back(std::move(entry));
    };
    if (recorded_for_.empty()) std::for_each(shipped_recordings().begin(), shipped_recordings().end(), add);
    const std::string path = recording_beside(rules);
    if (!recorded_for_.insert(&rules).second || ::access(path.c_str(), F_OK) != 0) return;
    add(files_.emplace_back(SourceFile{path, contents_.emplace_back(read_file(path)).text()}));
  }

  static std::string recording_beside(const SourceFile& rules) {
    return rules.name.substr(0, rules.name.size() - extension_of(rules.name).size()) + ".recorded";
  }

  [[nodiscard]] std::optional<Diagnostic> check_definition(const Subject& subject) const {
    const Rule& rule = *subject.rule;
    const std::string_view name = rule.name.text();
    const auto is_recorded = [&](const Recorded& entry) { return entry.calls(*rule.root); };
    if (std::any_of(recording_.begin(), recording_.end(), is_recorded))
      return compare_with_recording(rule, recording_, library_);
    if (subject.starts.empty())
      return finding(rule.span(), fmt::format("`{}` has no example", name), "add an `example` after it");
    const Search found = search(subject, library_, 0, options_.seed);
    if (found.counterexample) return describe(*found.counterexample, subject);
    if (found.fired.empty())
      return finding(rule.span(), fmt::format("`{}` can't be run on its examples", name), "`rewrite test` shows why");
    if (rule.root->vocabulary != Vocabulary::Framework) return std::nullopt;
    const bool is_shipped = rule.batch == 0;
    return finding(
        rule.span(), fmt::format("`{}` has no results from PyTorch to be compared with", name),
        "run scripts/record_pytorch.py" + (is_shipped ? "" : " to make " + recording_beside(*rule.span().file)),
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
      Diagnostic described = finding(rule.span(), fmt::format("`{}` is shadowed by `{}`", name, earlier->name.text()),
                                     "remove it, or give it a higher `priority`");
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
  return std::count_if(findings.begin(), findings.end(),
                       [&](const Diagnostic& each) { return each.severity == severity; });
}

CheckReport check_rules(Library& library, const CheckOptions& options) {
  return check::Checker(library, options).run();
}

}  // namespace rewrite
