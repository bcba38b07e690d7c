// Drawing a program with Graphviz.
#pragma once

#include <string>

#include "ir/program.hpp"

namespace rewrite {

/// Each delegate is a coloured box around its ops, or one coloured node if it has no graph. Constants are named in the
/// ops that read them.
[[nodiscard]] std::string write_dot(const Program& program);

}  // namespace rewrite
