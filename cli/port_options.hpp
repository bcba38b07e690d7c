// The options `--io` and `--io-layout`.
#pragma once

#include "cli/command_line.hpp"
#include "passes/ports.hpp"

namespace rewrite {

[[nodiscard]] PortOptions port_options_of(const CommandLine& line);

}  // namespace rewrite
