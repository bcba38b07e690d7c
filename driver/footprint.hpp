// The memory that a program needs on the board.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "backends/backend.hpp"

namespace rewrite {

/// Delegates and kernels run in turn, so each figure but the arena's is the most that any one of them needs.
struct Footprint {
  std::int64_t arena_bytes = 0;      ///< the host's tensors, inputs and outputs included
  std::int64_t temporary_bytes = 0;  ///< for a kernel of the host
  std::int64_t scratch_bytes = 0;
  std::int64_t fast_scratch_bytes = 0;
  std::int64_t flash_bytes = 0;  ///< the whole `.pte`
  /// How much of the arena lies in the scratch. If any does, the scratch starts so far after the arena, or before it.
  std::int64_t overlap_bytes = 0;
  std::int64_t scratch_start = 0;

  /// With room for one more delegate.
  [[nodiscard]] Footprint with(const std::optional<Costs>& costs) const {
    Footprint more = *this;
    if (costs) {
      more.scratch_bytes = std::max(scratch_bytes, costs->scratch_bytes);
      more.fast_scratch_bytes = std::max(fast_scratch_bytes, costs->fast_scratch_bytes);
    }
    return more;
  }
  /// ExecuTorch takes the scratch and the kernels' memory from one allocator.
  [[nodiscard]] std::int64_t shared_bytes() const { return std::max(scratch_bytes, temporary_bytes); }
  [[nodiscard]] std::int64_t ram_bytes() const { return beyond_scratch() + shared_bytes() + fast_scratch_bytes; }
  [[nodiscard]] std::int64_t beyond_scratch() const { return arena_bytes - overlap_bytes; }
  /// In one block that holds both.
  [[nodiscard]] std::int64_t arena_offset() const { return std::max<std::int64_t>(-scratch_start, 0); }
  [[nodiscard]] std::int64_t scratch_offset() const {
    return overlap_bytes > 0 ? arena_offset() + scratch_start : arena_bytes;
  }
};

}  // namespace rewrite
