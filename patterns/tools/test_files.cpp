#include "patterns/tools/test_files.hpp"

#include <algorithm>

#include "ir/support/os/file.hpp"
#include "ir/text/print.hpp"
#include "patterns/tools/test_inputs.hpp"
#include "patterns/tools/test_runner.hpp"

namespace rewrite {

std::vector<const RuleTest*> tests_in(const Library& library, std::span<const std::string> files,
                                      std::string_view only) {
  std::vector<const RuleTest*> chosen = library.tests();
  std::erase_if(chosen, [&](const RuleTest* test) {
    return std::ranges::count(files, test->span.file->name) == 0 || test->subject.find(only) == std::string::npos;
  });
  return chosen;
}

TestTally run_tests(std::span<const RuleTest* const> tests, Library& library, bool updates) {
  TestTally tally;
  std::vector<TestOutcome> outdated;
  for (const RuleTest* test : tests) {
    TestOutcome outcome = run_test(*test, library);
    if (updates && outcome.actual) {
      outdated.push_back(std::move(outcome));
    } else if (outcome.failure) {
      tally.failures.push_back(std::move(*outcome.failure));
    } else {
      ++tally.passed;
    }
  }
  tally.updated = outdated.size();
  for (const auto& [path, text] : updated_files(std::move(outdated))) write_file(path, text);
  return tally;
}

std::string print_example(const RuleTest& test, Library& library) {
  Graph graph = parse_test(test, library.ops()).given;
  return "given " + print_graph(with_test_inputs(graph, 0)) + "\n";
}

}  // namespace rewrite
