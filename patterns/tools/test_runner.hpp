// Runs the tests and examples that stand in pattern files.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "patterns/library.hpp"

namespace rewrite {

/// The graphs of a test, parsed.
struct TestGraphs {
  Graph given;
  std::optional<Graph> expected;  ///< none for an example; `given` again for `unchanged`
  Span expectation;               ///< the text after `expect`
};

struct TestOutcome {
  std::optional<Diagnostic> failure;
  /// Set when the failure is that the graph differs from the expected one: the text to put in place of `expectation`.
  std::optional<std::string> actual;
  Span expectation;
};

/// Whether the rule is of a phase in which a replacement may be refused, and the next rule is then tried.
[[nodiscard]] bool runs_on_trial(const Rule* rule);
/// Whether every op in the graph has a kernel or a definition.
[[nodiscard]] bool can_run(const Graph& graph);

[[nodiscard]] TestGraphs parse_test(const RuleTest& test, OpTable& ops);

[[nodiscard]] TestOutcome run_test(const RuleTest& test, Library& library);

/// The new text of each file, by its path, with the actual graphs in place of the expected ones.
[[nodiscard]] std::map<std::string, std::string> updated_files(std::vector<TestOutcome> outcomes);

}  // namespace rewrite
