// The flags that steer the pipeline, which `compile` and `opt` share.
#pragma once

#include <string>
#include <vector>

#include "cli/workspace.hpp"
#include "passes/pipeline.hpp"

namespace rewrite {

std::vector<Option> pipeline_options();

/// Throws a `UsageError` for flags that don't go together. The calibration is left to `calibration_of`.
[[nodiscard]] CompileOptions compile_options_of(const CommandLine& line, const Console& console);

/// The data of `--calibration`, or else the model's own example inputs, with a warning. `graph` tells the inputs.
[[nodiscard]] std::function<Samples()> calibration_of(const CommandLine& line, const Console& console,
                                                      const Loaded& model, const Graph& graph);

}  // namespace rewrite
