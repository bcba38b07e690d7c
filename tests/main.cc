// The tests run from the top of the project, where they find their fixtures.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "ir/support/os/this_process.hpp"
#include "tests/support/stand_in.hpp"

int main(int count, char** words) {
  const std::vector<std::string> arguments = rewrite::arguments_of(count, words);
  if (!arguments.empty() && arguments.front() == rewrite::testing::kStandIn)
    return rewrite::testing::stand_in(arguments);
  return doctest::Context(count, words).run();
}
