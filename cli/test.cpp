// `rewrite test`: runs the tests and examples in pattern files.
#include "cli/command_line.hpp"
#include "patterns/tools/test_files.hpp"

namespace rewrite {
namespace {

int test_main(const CommandLine& line, const Console& console) {
  std::vector<std::string> files = line.all("rules");
  files.insert(files.end(), line.operands.begin(), line.operands.end());
  Library library(files);
  const std::vector<const RuleTest*> tests = tests_in(library, line.operands, line.find("only").value_or(""));
  if (line.has("print-examples")) {
    for (const RuleTest* test : tests) console.out(print_example(*test, library) + "\n");
    return 0;
  }
  if (tests.empty()) throw error("there is no test or example to run").in(line.operands.front());

  const TestTally tally = run_tests(tests, library, line.has("update"));
  for (const Diagnostic& failure : tally.failures) console.err(failure.render());
  if (tally.updated > 0) console.out(fmt::format("{} updated, ", tally.updated));
  console.out(fmt::format("{} passed, {} failed\n", tally.passed, tally.failures.size()));
  return tally.failures.empty() ? 0 : 1;
}

}  // namespace

Verb test_verb() {
  return {"test",
          "FILE...",
          "Runs the tests and examples in pattern files.",
          1,
          kAnyNumber,
          {kRulesOption,
           {"only", "TEXT", "run the tests of rules and ops with this in their name"},
           {"update", nullptr, "rewrite each `expect` that differs, if the results agree"},
           {"print-examples", nullptr, "print each given graph with its input values, and run nothing"}},
          test_main};
}

}  // namespace rewrite
