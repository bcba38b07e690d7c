// What the summary says about the layers at fault, and about what the quantizer did for accuracy.
#pragma once

#include <string>

#include "passes/pipeline.hpp"

namespace rewrite {

/// Empty if there is nothing to tell.
[[nodiscard]] std::string describe_accuracy(const Compiled& compiled, const CompileOptions& options);

}  // namespace rewrite
