// The program of the tests also plays a child process, so that they need no shell.
#pragma once

#include <string>
#include <vector>

namespace rewrite::testing {

/// The first argument of such a call. The second says what to do.
constexpr const char* kStandIn = "--stand-in";

[[nodiscard]] int stand_in(const std::vector<std::string>& arguments);

}  // namespace rewrite::testing
