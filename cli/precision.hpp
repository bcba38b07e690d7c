// The flags for accuracy and precision, and what `compile` prints for them.
#pragma once

#include <functional>
#include <string>

#include "cli/payloads.hpp"
#include "passes/pipeline.hpp"

namespace rewrite {

/// `--precision` and `--min-snr`. Throws a `UsageError` for a value of the wrong form.
[[nodiscard]] PrecisionOptions precision_options_of(const CommandLine& line);

/// Compiles the same model again, with other options.
using Recompiler = std::function<Compiled(const CompileOptions&)>;

/// The layers that do most damage, if they were measured, and what `--min-snr` did at what price, if it was given.
[[nodiscard]] std::string describe_accuracy(const Compiled& compiled, const CompileOptions& options,
                                            const PayloadMaker& payloads, const Recompiler& recompile);

}  // namespace rewrite
