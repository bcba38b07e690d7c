// Finds places in one arena for blocks of memory, so that those which are needed at the same time don't overlap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace rewrite {

/// Needed from step `first` through step `last`.
struct Block {
  std::int64_t bytes;
  std::size_t first;
  std::size_t last;
};

struct Packing {
  std::vector<std::int64_t> offsets;  ///< by block
  std::int64_t bytes = 0;
};

/// The blocks come in the order of their first step.
[[nodiscard]] Packing pack(const std::vector<Block>& blocks);

/// Blocks that keep their distances from each other.
struct Part {
  std::int64_t offset;
  Block block;
};
using Cluster = std::vector<Part>;

/// Gives the offset of each cluster, which like the total is a multiple of `alignment`. They come in any order.
[[nodiscard]] Packing pack_clusters(const std::vector<Cluster>& clusters, std::int64_t alignment);

}  // namespace rewrite
