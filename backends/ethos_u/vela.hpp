// Compiling a TOSA graph for an Ethos-U with Arm's Vela, into the payload that ExecuTorch's backend loads.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/vendor_tool.hpp"
#include "ir/graph.hpp"
#include "ir/support/bytes.hpp"

namespace rewrite {

struct VelaOptions {
  std::string program = "vela";
  std::string accelerator;  ///< as `ethos-u55-128`
  std::string system_config;
  std::string memory_mode;
  std::string config_file = "Arm/vela.ini";
  std::optional<Aim::Goal> optimise;
  std::vector<std::string> extra_arguments;
  bool measures_layers = false;  ///< whether to fill in `Costs::layers`; the payload is the same
  std::chrono::milliseconds timeout = kVendorTimeLimit;
};

struct VendorFile {
  std::string name;
  Bytes content;
};

struct VelaResult {
  Bytes payload;  ///< a `vela_bin_stream`, which the device needs at a multiple of 16 bytes
  std::string compile_flags;
  Costs costs;
  /// All that Vela wrote, as `vela.npz` and `summary_CONFIG.csv`, for the caller to prefix.
  std::vector<VendorFile> files;
};

/// `tosa` is the file of `graph`. Throws a `VendorRefusal` if Vela can't compile it, or changes its inputs or outputs.
[[nodiscard]] VelaResult compile_with_vela(const Bytes& tosa, const Graph& graph, const VelaOptions& options);

[[nodiscard]] ToolVersion vela_version(const VelaOptions& options);

}  // namespace rewrite
