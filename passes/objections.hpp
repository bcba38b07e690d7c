// What the user is told when a model, a target and the options don't suit each other.
#pragma once

#include "passes/pipeline.hpp"

namespace rewrite {

/// Throws an `Error` if the target lacks the arithmetic that the options ask for.
void check_scheme(const Target& target, const CompileOptions& options);

/// For a target that runs only integers: throws an `Error` if the model has float layers and nothing quantized.
void refuse_float_layers(const Graph& model, const Target& target);

/// Of float work on the host, and of accuracy that is lost or unknown.
void add_warnings(Compiled& compiled, const Target& target, const CompileOptions& options);

}  // namespace rewrite
