// What the summary says of accuracy, beyond its one figure.
#pragma once

#include <functional>
#include <string>

#include "driver/payloads.hpp"
#include "passes/pipeline.hpp"

namespace rewrite {

/// Compiles the same model again, with other options.
using Recompiler = std::function<Compiled(const CompileOptions&)>;

/// The layers that do most damage, if they were measured, and what `--min-snr` did at what price, if it was given.
[[nodiscard]] std::string describe_accuracy(const Compiled& compiled, const CompileOptions& options,
                                            const PayloadMaker& payloads, const Recompiler& recompile);

}  // namespace rewrite
