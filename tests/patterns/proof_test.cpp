// What `rewrite check` says of each rule: proved within bounds, or only tested.
#include "patterns/check/check.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

using testing::check_contains;

TEST_CASE("proof: one rule's verdict is a line of text") {
  Library library;
  library.load_text("my.rules", "rule drop_abs: abs(neg(x)) => x\nexample (x: f32[2] = {1}) -> abs(neg(x))\n");
  const auto verdict = [&](std::string_view name) { return how_checked(library, *library.rules_named(name).front()); };
  check_contains(verdict("drop_abs"), "failed: `drop_abs` changes the result");
  check_contains(verdict("lower_atan"), "tested on 2");
  CHECK(verdict("aten.relu") == "compared with PyTorch's recorded results");
}

}  // namespace
}  // namespace rewrite
