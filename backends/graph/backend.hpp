// `payload graph`: a delegate holds its own graph, as a .rwb file.
#pragma once

#include "backends/backend.hpp"

namespace rewrite {

[[nodiscard]] const Backend& graph_backend();

}  // namespace rewrite
