// The definitions of each framework's ops, against what the framework itself gave.
#include <algorithm>

#include "ir/framework.hpp"
#include "patterns/check/recording.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

TEST_CASE("recorded: every definition of a framework's op is in a recording, and gives its results") {
  Library library;
  std::vector<check::Recorded> recording;
  for (const SourceFile& file : shipped_recordings())
    std::ranges::move(check::read_recording(file, library.ops()), std::back_inserter(recording));
  for (const Rule* rule : library.rules()) {
    if (!rule->is_definition || rule->root->vocabulary != Vocabulary::Framework) continue;
    const auto has_op = [&](const check::Recorded& entry) { return entry.calls(*rule->root); };
    CHECK_MESSAGE(std::any_of(recording.begin(), recording.end(), has_op), rule->root->name,
                  " is missing; give it an example and run ", framework_of(*rule->root)->recorder);
    const std::optional<Diagnostic> found = check::compare_with_recording(*rule, recording, library);
    CHECK_MESSAGE(!found, (found ? found->render() : ""));
  }
}

TEST_CASE("recorded: a recording of a newer version is refused by name") {
  OpTable ops;
  const SourceFile file{"my.recorded", "version 2\nnew syntax ~\n"};
  testing::check_contains(testing::error_of([&] { (void)check::read_recording(file, ops); }), "format version 2");
}

}  // namespace
}  // namespace rewrite
