// An entry point for each reader, shared by the fuzzer and by the test that replays what it found.
#pragma once

#include <span>
#include <string_view>

#include "ir/support/bytes.hpp"

namespace rewrite::testing {

struct Reader {
  std::string_view name;
  /// Reads the file, and uses what it holds as the verbs would. Anything thrown but an `Error` is a bug.
  void (*read)(const Bytes& file);
};

[[nodiscard]] std::span<const Reader> all_readers();

}  // namespace rewrite::testing
