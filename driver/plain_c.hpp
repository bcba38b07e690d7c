// A compiled program as C that needs no runtime, and what its work on the host costs.
#pragma once

#include <optional>
#include <string_view>

#include "driver/board_formats.hpp"

namespace rewrite {

/// The target whose ops are written as loops.
constexpr std::string_view kPlainCHost = "c";

[[nodiscard]] Image write_plain_c(const BoardJob& job);

/// For a program that is written in another format: the instructions that its host would run as C. Nothing if it has
/// work that only a kernel can do.
[[nodiscard]] std::optional<double> instructions_as_plain_c(const Compiled& compiled, const PayloadMaker& payloads,
                                                            Workspace& workspace);

}  // namespace rewrite
