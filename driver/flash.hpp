// Fitting a program into the flash, if need be at a loss of accuracy.
#pragma once

#include <span>

#include "driver/methods.hpp"

namespace rewrite {

/// Asks each method to save a part of the `excess` bytes, by the size of its payloads.
void share_savings(std::span<const CompiledMethod> methods, std::int64_t excess, std::span<CompileOptions> options);

/// The most that any of them has given up for smaller weights.
[[nodiscard]] double loss_db_of(std::span<const CompiledMethod> methods);

/// `loss_db` is what it would take to fit, if any loss would do.
[[nodiscard]] Error too_little_flash(std::int64_t needed, std::int64_t budget, std::optional<double> loss_db);

}  // namespace rewrite
