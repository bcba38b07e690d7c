// Saying which part of a binary file an error is about, since there is no line to point at.
#pragma once

#include <string_view>
#include <vector>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

/// `failure`, with its message as "part: message".
[[nodiscard]] inline Error within(std::string_view part, const Error& failure) {
  std::vector<Diagnostic> diagnostics = failure.diagnostics();
  diagnostics.front().message = fmt::format("{}: {}", part, failure.message());
  return Error(std::move(diagnostics));
}

}  // namespace rewrite
