// Running the passes only up to some phase, and watching the rules at work.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "driver/compile.hpp"
#include "ir/support/os/stopwatch.hpp"
#include "patterns/tools/tracer.hpp"

namespace rewrite {

struct OptRequest {
  /// Its target may be empty. What it says of budgets, backends and files to write is ignored.
  Request passes;
  /// The default is `workaround` with a target, `quantize` with a scheme, and otherwise `canonicalize`.
  std::optional<Phase> until;
  TraceOptions tracing;
  std::function<void(std::string_view)> trace;  ///< gets the text that `tracing` asks for
  /// Whether to turn the result back into PyTorch ops, and make a .pt2 of it. A user's own PyTorch ops then stay calls.
  bool exports = false;
};

struct OptResult {
  std::shared_ptr<const Program> program;
  Lap reading;
  Lap rewriting;
  Bytes exported;  ///< the contents of the .pt2, if one was asked for
};

[[nodiscard]] OptResult opt(const OptRequest& request);

}  // namespace rewrite
