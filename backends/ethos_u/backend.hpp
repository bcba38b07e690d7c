// `payload vela`: a delegate holds the command stream that Arm's Vela makes of its TOSA graph.
#pragma once

#include "backends/backend.hpp"

namespace rewrite {

[[nodiscard]] const Backend& ethos_u_backend();

}  // namespace rewrite
