// The few lines that end a compile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/payloads.hpp"
#include "passes/pipeline.hpp"

namespace rewrite {

/// Indented lines: the ops left on the host, with their reasons.
[[nodiscard]] std::string describe_host_ops(const Compiled& compiled);

/// `arena_bytes` is known only for a `.pte`.
[[nodiscard]] std::string summarize(const Compiled& compiled, const Target& target, const PayloadMaker& payloads,
                                    const std::string& output, std::optional<std::int64_t> arena_bytes);

}  // namespace rewrite
