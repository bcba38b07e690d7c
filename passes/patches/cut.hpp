// Makes a delegate compute some of its layers patch by patch, so that their results are never stored whole.
#pragma once

#include <vector>

#include "patterns/driver.hpp"
#include "targets/target.hpp"

namespace rewrite {

/// Layers that follow each other. The result of the last is an image, which is cut into patches. For each patch,
/// the layers before it compute what it needs, so where patches overlap they compute twice.
struct Stage {
  std::vector<NodeId> nodes;  ///< in running order; no result but the last is read outside of them
  Shape heights;              ///< of each row of patches, in running order: from the bottom up
  std::int64_t columns = 1;
  /// Whether each row of patches stays a tensor of its own, a band, which the next stage frees once it has read it.
  bool keeps_bands = false;
  bool reads_bands = false;  ///< of the stage before it, which are put together if it doesn't

  bool operator==(const Stage&) const = default;
};

/// A graph with the same results, to the bit, or nothing if it would break a limit of the target. `graph` is finished,
/// with the workarounds for the vendor's compiler, and so is the result.
[[nodiscard]] std::optional<Graph> cut_into_patches(Graph graph, std::span<const Stage> stages, const Target& target,
                                                    const Engine& engine);

}  // namespace rewrite
