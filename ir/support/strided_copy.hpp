// Copying elements that lie at regular steps into row-major order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace rewrite {

/// Elements are 1, 2, 4 or 8 bytes wide. Each axis has a size, which is positive, and a step in elements.
void copy_strided(const std::byte* from, std::size_t width, std::span<const std::int64_t> sizes,
                  std::span<const std::int64_t> steps, std::byte* to);

}  // namespace rewrite
