// The comments that describe declarations.
#pragma once

#include <string>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

/// The `///` lines above the declaration whose name stands here, or above its `for`, without their slashes.
[[nodiscard]] std::string doc_above(Span name);

}  // namespace rewrite
