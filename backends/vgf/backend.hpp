// `payload vgf`: a delegate holds what Arm's model converter makes of its TOSA graph.
#pragma once

#include "backends/backend.hpp"

namespace rewrite {

[[nodiscard]] const Backend& vgf_backend();

}  // namespace rewrite
