// Each file in regressions/ once crashed or hung the reader that its extension names.
#include <algorithm>

#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "tests/fuzz/readers.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

TEST_CASE("fuzz: what once broke a reader is now read, or refused with a diagnostic") {
  std::size_t replayed = 0;
  for (const std::string& path : files_under("tests/fuzz/regressions")) {
    INFO(path);
    const auto reader = std::ranges::find(all_readers(), extension_of(path).substr(1), &Reader::name);
    REQUIRE(reader != all_readers().end());
    CHECK_NOTHROW(error_of([&] { reader->read(read_file(path)); }));
    ++replayed;
  }
  CHECK(replayed > 0);
}

}  // namespace
}  // namespace rewrite::testing
