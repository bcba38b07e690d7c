// Shell completion, written from the verbs' own option tables.
#pragma once

#include <string>
#include <vector>

#include "cli/command_line.hpp"

namespace rewrite {

/// A script for Bash to source.
[[nodiscard]] std::string completion_script(const std::vector<Verb>& verbs);

}  // namespace rewrite
