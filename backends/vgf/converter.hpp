// Converting a TOSA graph to a .vgf file with Arm's model converter. That file is the payload of ExecuTorch's backend.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "backends/vendor_tool.hpp"
#include "ir/graph.hpp"
#include "ir/support/bytes.hpp"

namespace rewrite {

struct VgfOptions {
  std::string program = "model-converter";
  std::vector<std::string> extra_arguments;
  std::chrono::milliseconds timeout = kVendorTimeLimit;
};

/// `tosa` is the file of `graph`. Throws a `VendorRefusal` if the converter can't take it, or loses an input or output.
[[nodiscard]] Bytes convert_to_vgf(const Bytes& tosa, const Graph& graph, const VgfOptions& options = {});

[[nodiscard]] ToolVersion converter_version(const VgfOptions& options);

}  // namespace rewrite
