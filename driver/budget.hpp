// Fitting a program into the memory that a board has.
#pragma once

#include <functional>

#include "driver/board.hpp"

namespace rewrite {

/// A size rounded up, in a form that the options take.
[[nodiscard]] std::string as_option(std::int64_t bytes);

/// Gives the program with the payloads that its delegates have now. If it `is_tight`, it also saves memory in ways that
/// ask more of the firmware, or that may not pay.
using ImageWriter = std::function<Image(bool is_tight)>;

/// Calls `write`, and with a budget calls it again after giving each delegate the way that fits it with the fewest
/// cycles. If none fit in the RAM, the error names the smallest size that works. If none fit in the flash, it gives the
/// smallest.
[[nodiscard]] Image fit_to_budget(const BoardJob& job, const ImageWriter& write);

}  // namespace rewrite
