// Finds quantized work that the host does in float, by dequantizing its operands and quantizing its result.
#pragma once

#include <optional>
#include <string>

#include "targets/target.hpp"

namespace rewrite {

/// A note for the summary, if there is such work in a graph that is lowered for `host`. Beside an accelerator that
/// computes in floats itself, it is nothing to remark on.
[[nodiscard]] std::optional<std::string> describe_float_work(const Graph& main, const Target& target,
                                                             const Target& host);

}  // namespace rewrite
