// The backends that there are, and finding the one for a target or a payload.
#pragma once

#include <span>

#include "backends/backend.hpp"

namespace rewrite {

[[nodiscard]] std::span<const Backend* const> all_backends();

/// Throws, with the place of the descriptor's `payload` line, if there is none that suits the target.
[[nodiscard]] const Backend& backend_for(const Target& target);

/// Throws a `UsageError` for an option that the target's backend has no use for, or can't build with.
void check_backend_options(const Target& target, const BackendOptions& options);

/// As `EarlyCleanups`. Every backend is asked, because a descriptor may extend a chip and name another payload.
[[nodiscard]] std::vector<std::string> early_cleanups(Graph& graph, const Target& target, const Capabilities& features);

/// What the first backend that knows a payload gives for it, if any does. `ask` calls one of its functions.
template <typename Ask>
[[nodiscard]] auto from_any_backend(const Ask& ask) -> decltype(ask(*all_backends().front())) {
  for (const Backend* backend : all_backends()) {
    if (auto answer = ask(*backend)) return answer;
  }
  return {};
}

/// The graph among the artifacts that start with the path `stem`. Throws if those are of another payload.
[[nodiscard]] Graph kept_graph(const std::string& stem, const Bytes& payload, OpTable& ops);

}  // namespace rewrite
