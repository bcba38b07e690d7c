// A payload as firmware hands it to the chip's driver, with no runtime between.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/support/bytes.hpp"

namespace rewrite {

/// The driver takes the commands and the addresses of three regions: the constants, the scratch and the fast scratch.
struct DriverCall {
  /// The commands and each region start at a multiple of this.
  static constexpr std::int64_t kAlignment = 16;

  Bytes commands;  ///< with the header that the driver reads
  Bytes constants;
  std::int64_t scratch_bytes = 0;
  std::int64_t fast_scratch_bytes = 0;
  /// Where the delegate's inputs and outputs lie in the scratch, in their order. An output may overlap an input, and a
  /// call may overwrite all of the scratch.
  std::vector<std::int64_t> input_offsets;
  std::vector<std::int64_t> output_offsets;
};

}  // namespace rewrite
