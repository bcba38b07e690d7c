// What the reader and the writer of .rwb files agree on beyond the schema.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/support/checked.hpp"

namespace rewrite::rwb {

constexpr std::uint64_t kAlignment = 64;
/// Longer strings are written anew for each use, so that reading a file takes no more than a multiple of its size.
constexpr std::size_t kLongestSharedString = 128;

[[nodiscard]] constexpr std::uint64_t aligned(std::uint64_t offset) { return rewrite::aligned(offset, kAlignment); }

}  // namespace rewrite::rwb
