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

/// The version of a .vgf file's format, less the patch number, which no reader checks.
struct VgfFormat {
  int major_number = 0;
  int minor_number = 0;

  /// Whether Arm's VGF library, in a release that writes this format, loads a file in the other.
  [[nodiscard]] bool includes(VgfFormat other) const {
    return other.major_number == major_number && other.minor_number <= minor_number;
  }
};

/// `tosa` is the file of `graph`. Throws a `VendorRefusal` if the converter can't take it, or loses an input or output.
[[nodiscard]] Bytes convert_to_vgf(const Bytes& tosa, const Graph& graph, const VgfOptions& options = {});

/// Of a file that `convert_to_vgf` returned.
[[nodiscard]] VgfFormat format_of(const Bytes& vgf);

/// Installs a converter whose files ExecuTorch's released runtime loads.
[[nodiscard]] std::string converter_install_command();
[[nodiscard]] ToolVersion converter_version(const VgfOptions& options);

}  // namespace rewrite
