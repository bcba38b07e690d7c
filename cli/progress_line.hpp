// One line on a terminal that shows how far long work has come.
#pragma once

#include "cli/command_line.hpp"
#include "driver/files.hpp"

namespace rewrite {

/// Prints warnings and notes to the standard error. If that is a terminal, it keeps a line of progress below them,
/// which is gone when the work ends.
[[nodiscard]] Listener listener_for(const Console& console);

}  // namespace rewrite
