// The few lines that end a compile.
#pragma once

#include <string>

#include "passes/pipeline.hpp"
#include "serialize/report/report.hpp"

namespace rewrite {

/// Indented lines: the ops left on the host, with their reasons.
[[nodiscard]] std::string describe_host_ops(const Compiled& compiled);

[[nodiscard]] std::string summarize(const Report& report);

}  // namespace rewrite
