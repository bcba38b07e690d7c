// `payload tosa`: a delegate holds its graph as a TOSA file.
#pragma once

#include "backends/backend.hpp"

namespace rewrite {

[[nodiscard]] const Backend& tosa_backend();

}  // namespace rewrite
