// The memory that a program needs on the board.
#pragma once

#include <cstdint>

namespace rewrite {

struct Footprint {
  std::int64_t arena_bytes = 0;    ///< the host's tensors, inputs and outputs included
  std::int64_t scratch_bytes = 0;  ///< the most that one delegate needs; they run in turn, so they share it
  std::int64_t flash_bytes = 0;    ///< the whole `.pte`

  [[nodiscard]] std::int64_t ram_bytes() const { return arena_bytes + scratch_bytes; }
};

}  // namespace rewrite
