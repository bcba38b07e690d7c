// What a request asks of the passes.
#pragma once

#include <functional>

#include "driver/compile.hpp"
#include "driver/workspace.hpp"

namespace rewrite {

/// Throws a `UsageError` for options that don't go together. The calibration is left to `calibration_of`.
[[nodiscard]] CompileOptions pass_options_of(const Request& request);

/// The request's data, or else the model's own example inputs, with a warning. `graph` tells the inputs.
[[nodiscard]] std::function<Samples()> calibration_of(const std::optional<Source>& source, const Workspace& workspace,
                                                      const Loaded& model, const Graph& graph);

/// No samples, unless the request names a file.
[[nodiscard]] Samples validation_of(const std::optional<Source>& source, const Graph& graph);

}  // namespace rewrite
