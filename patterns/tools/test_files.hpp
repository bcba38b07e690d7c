// Runs all the tests of some pattern files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "patterns/library.hpp"

namespace rewrite {

/// Those of these files, named as they were loaded, whose subject has `only` in its name.
[[nodiscard]] std::vector<const RuleTest*> tests_in(const Library& library, std::span<const std::string> files,
                                                    std::string_view only);

struct TestTally {
  std::size_t passed = 0;
  std::size_t updated = 0;
  std::vector<Diagnostic> failures;
};

/// If it `updates`, an `expect` that differs is rewritten in its file, provided that the results agree.
[[nodiscard]] TestTally run_tests(std::span<const RuleTest* const> tests, Library& library, bool updates);

/// With its inputs' contents, so that another program can run it.
[[nodiscard]] std::string print_example(const RuleTest& test, Library& library);

}  // namespace rewrite
