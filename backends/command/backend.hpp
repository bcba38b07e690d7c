// `payload command`: a program that the user names makes each payload. docs/add-a-chip.md describes the exchange.
#pragma once

#include "backends/backend.hpp"

namespace rewrite {

[[nodiscard]] const Backend& command_backend();

}  // namespace rewrite
