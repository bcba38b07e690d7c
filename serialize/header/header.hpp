// A program as a header for C and C++ firmware; docs/deploying/firmware.md says how to use it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/tensor.hpp"
#include "targets/chip_setup.hpp"

namespace rewrite {

struct HeaderTensor {
  std::string name;
  Tensor test_value;
  std::optional<std::pair<double, std::int64_t>> coding;  ///< the scale and the zero point
};

struct HeaderContents {
  std::string name;  ///< what is usable of it starts every identifier
  std::vector<Bytes> program;
  std::int64_t arena_bytes = 0;
  std::int64_t scratch_bytes = 0;    ///< for the delegates and the host's kernels, which share it
  std::int64_t temporary_bytes = 0;  ///< for those kernels alone
  std::int64_t fast_scratch_bytes = 0;
  ChipSetup setup;
  std::vector<HeaderTensor> inputs;
  std::vector<HeaderTensor> outputs;
  /// In one block that holds both, where they may overlap.
  std::int64_t arena_offset = 0;
  std::int64_t scratch_offset = 0;
};

[[nodiscard]] std::string write_header(const HeaderContents& contents);

}  // namespace rewrite
