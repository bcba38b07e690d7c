// `rewrite check`: tests rules for soundness.
#include "patterns/check/check.hpp"

#include <algorithm>
#include <map>

#include "cli/command_line.hpp"
#include "cli/progress_line.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kMostInstances = 1'000'000;
/// The verdicts of so many need no summary.
constexpr std::size_t kFewRules = 10;

/// The members of a family are told apart by the ops at their roots, and the cases of an analysis by their patterns.
std::string describe_verdicts(const std::vector<RuleVerdict>& verdicts) {
  std::map<std::string_view, int> members;
  for (const RuleVerdict& verdict : verdicts) ++members[verdict.rule->name.text()];
  std::string text;
  for (const RuleVerdict& verdict : verdicts) {
    const std::string_view name = verdict.rule->name.text();
    const std::string_view part = verdict.rule->is_claim ? verdict.rule->pattern.span.text() : verdict.rule->root->name;
    text += fmt::format("{}: {}\n", members[name] > 1 ? fmt::format("{} on {}", name, part) : std::string(name),
                        verdict.text);
  }
  return text;
}

std::string summarize_verdicts(const std::vector<RuleVerdict>& verdicts) {
  const auto is_exact = [](const RuleVerdict& each) {
    return each.rule->tolerance.floats == 0 && each.rule->tolerance.steps == 0;
  };
  const auto exact = std::ranges::count_if(verdicts, is_exact);
  const auto proved = std::ranges::count_if(verdicts, &RuleVerdict::is_proved);
  const auto lacking = std::ranges::count_if(verdicts, &RuleVerdict::lacks_solver);
  return fmt::format("{} of {} proved within bounds; {} only tested, of which {} not exact\n{}", proved,
                     counted(exact, "exact rule"), counted(verdicts.size() - proved, "rule"),
                     std::ssize(verdicts) - exact,
                     lacking == 0 ? "" : fmt::format("Z3 is not installed, and might prove {} more\n", lacking));
}

int check_main(const CommandLine& line, const Console& console) {
  const CheckOptions options{.files = line.operands,
                             .only = line.find("only").value_or(""),
                             .seed = static_cast<std::uint64_t>(line.count("seed").value_or(0)),
                             .instances = line.count("instances").value_or(kDefaultInstances),
                             .proves = !line.has("no-proofs"),
                             .progress = listener_for(console).progress};
  if (options.instances > kMostInstances) throw UsageError(fmt::format("--instances is at most {}", kMostInstances));
  std::vector<std::string> files = line.all("rules");
  files.insert(files.end(), line.operands.begin(), line.operands.end());
  Library library(files);

  const CheckReport report = check_rules(library, options);
  if (report.rules + report.definitions == 0 && line.has("only"))
    throw error("no rule or op has `{}` in its name", options.only);
  for (const Diagnostic& finding : report.findings) console.err(finding.render());
  const bool lists_each = line.has("each") || line.has("only") || !line.operands.empty();
  if (lists_each) console.out(describe_verdicts(report.verdicts));
  if (options.proves && report.rules > (lists_each ? kFewRules : 0)) console.out(summarize_verdicts(report.verdicts));
  console.out(fmt::format("{} on {}, and {}: {}, {}\n", counted(report.rules, "rule"),
                          counted(report.instances, "instance"), counted(report.definitions, "op definition"),
                          counted(report.count(Severity::Error), "error"),
                          counted(report.count(Severity::Warning), "warning")));
  return report.count(Severity::Error) == 0 ? 0 : 1;
}

}  // namespace

Verb check_verb() {
  return {"check",
          "[RULES]...",
          "Tests the rules in pattern files for soundness, or else the shipped ones.\n"
          "\nIt exits with 1 after an error, and with 0 if there are only warnings. Its limits count work and not\n"
          "time, so a seed gives the same report on every machine that has the same version of Z3. --instances\n"
          "also scales the work on a proof, which by default is up to about ten seconds for each of your rules.",
          0,
          kAnyNumber,
          {kRulesOption,
           {"only", "TEXT", "check the rules and ops with this in their name"},
           {"seed", "N", "generate other instances (default 0)"},
           {"instances", "N", "how many instances each rule should fire on (default 200)"},
           {"each", nullptr, "say of each shipped rule whether it is proved or tested"},
           {"no-proofs", nullptr, "only test the rules, which is faster"}},
          check_main};
}

}  // namespace rewrite
