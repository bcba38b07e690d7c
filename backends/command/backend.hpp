// `payload command`: a program that the user names makes each payload, as docs/adding-a-chip/tutorial.md describes.
#pragma once

#include "backends/backend.hpp"

namespace rewrite {

[[nodiscard]] const Backend& command_backend();

}  // namespace rewrite
