// The definitions of PyTorch's ops, against what PyTorch itself gave. scripts/record_pytorch.py makes the recording.
#include <algorithm>

#include "patterns/check/recording.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

TEST_CASE("recorded: every definition of a PyTorch op is in the recording, and gives PyTorch's results") {
  Library library;
  REQUIRE(shipped_recordings().size() == 1);
  const std::vector<check::Recorded> recording = check::read_recording(shipped_recordings().front(), library.ops());
  for (const Rule* rule : library.rules()) {
    if (!rule->is_definition || rule->root->vocabulary != Vocabulary::Framework) continue;
    const auto has_op = [&](const check::Recorded& entry) { return entry.calls(*rule->root); };
    CHECK_MESSAGE(std::any_of(recording.begin(), recording.end(), has_op), rule->root->name,
                  " is missing; give it an example and run scripts/record_pytorch.py");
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
