// `rewrite check`: tests rules for soundness.
#include "patterns/check/check.hpp"

#include "cli/command_line.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kMostInstances = 1'000'000;

int check_main(const CommandLine& line, const Console& console) {
  const CheckOptions options{.files = line.operands,
                             .only = line.find("only").value_or(""),
                             .seed = static_cast<std::uint64_t>(line.count("seed").value_or(0)),
                             .instances = line.count("instances").value_or(kDefaultInstances)};
  if (options.instances > kMostInstances) throw UsageError(fmt::format("--instances is at most {}", kMostInstances));
  std::vector<std::string> files = line.all("rules");
  files.insert(files.end(), line.operands.begin(), line.operands.end());
  Library library(files);

  const CheckReport report = check_rules(library, options);
  if (report.rules + report.definitions == 0 && line.has("only"))
    throw error("no rule or op has `{}` in its name", options.only);
  for (const Diagnostic& finding : report.findings) console.err(finding.render());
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
          "Tests the rules in pattern files for soundness, or else the shipped ones.",
          0,
          kAnyNumber,
          {kRulesOption,
           {"only", "TEXT", "check the rules and ops with this in their name"},
           {"seed", "N", "generate other instances (default 0)"},
           {"instances", "N", "how many instances each rule should fire on (default 200)"}},
          check_main};
}

}  // namespace rewrite
