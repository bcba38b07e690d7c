// `rewrite test`: runs the tests and examples in pattern files.
#include <algorithm>

#include "cli/command_line.hpp"
#include "ir/support/os/file.hpp"
#include "ir/text/print.hpp"
#include "patterns/tools/test_inputs.hpp"
#include "patterns/tools/test_runner.hpp"

namespace rewrite {
namespace {

/// With its inputs' contents, so that another program can run it.
std::string print_example(const RuleTest& test, Library& library) {
  Graph graph = parse_test(test, library.ops()).given;
  return "given " + print_graph(with_test_inputs(graph, 0)) + "\n\n";
}

int test_main(const CommandLine& line, const Console& console) {
  std::vector<std::string> files = line.all("rules");
  files.insert(files.end(), line.operands.begin(), line.operands.end());
  Library library(files);

  std::size_t passed = 0;
  std::size_t failed = 0;
  std::vector<TestOutcome> outdated;
  for (const RuleTest* test : library.tests()) {
    const bool is_chosen =
        std::find(line.operands.begin(), line.operands.end(), test->span.file->name) != line.operands.end();
    if (!is_chosen || test->subject.find(line.find("only").value_or("")) == std::string::npos) continue;
    if (line.has("print-examples")) {
      console.out(print_example(*test, library));
      continue;
    }
    TestOutcome outcome = run_test(*test, library);
    if (line.has("update") && outcome.actual) {
      outdated.push_back(std::move(outcome));
    } else if (outcome.failure) {
      console.err(outcome.failure->render());
      ++failed;
    } else {
      ++passed;
    }
  }
  if (line.has("print-examples")) return 0;
  for (const auto& [path, text] : updated_files(outdated)) write_file(path, text);
  if (passed + failed + outdated.size() == 0)
    throw error("there is no test or example to run").in(line.operands.front());
  if (!outdated.empty()) console.out(fmt::format("{} updated, ", outdated.size()));
  console.out(fmt::format("{} passed, {} failed\n", passed, failed));
  return failed == 0 ? 0 : 1;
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
