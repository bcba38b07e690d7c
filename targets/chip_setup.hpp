// The chip, the clock and the memories that a payload was built for, which the board must match.
#pragma once

#include <cstdint>
#include <string>

namespace rewrite {

struct ChipSetup {
  std::string chip;  ///< empty if the backend doesn't know
  std::string memory_mode;
  std::int64_t clock_hz = 0;
  /// The kind of memory in which each region must lie, as `SRAM`.
  std::string program_memory;
  std::string scratch_memory;
  std::string fast_scratch_memory;  ///< empty if there is no such region
};

}  // namespace rewrite
