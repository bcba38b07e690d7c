#include "passes/packing.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

/// Packing by size is quadratic, so it is only tried where that takes a few milliseconds.
constexpr std::size_t kMostBlocksToPackBySize = 2048;

/// Hands out the smallest gap that fits, and grows when there is none.
class Arena {
 public:
  std::int64_t take(std::int64_t bytes) {
    if (bytes == 0) return 0;
    const auto best = gaps_by_size_.lower_bound({bytes, 0});
    if (best == gaps_by_size_.end()) {
      const std::int64_t offset = std::exchange(top_, checked_add(top_, bytes));
      peak_ = std::max(peak_, top_);
      return offset;
    }
    const auto [room, offset] = *best;
    remove_gap(gaps_.find(offset));
    if (room > bytes) add_gap(offset + bytes, room - bytes);
    return offset;
  }

  void release(std::int64_t offset, std::int64_t bytes) {
    if (bytes == 0) return;
    std::int64_t end = offset + bytes;
    if (const auto above = gaps_.find(end); above != gaps_.end()) end += remove_gap(above);
    if (auto below = gaps_.lower_bound(offset); below != gaps_.begin()) {
      --below;
      if (below->first + below->second == offset) offset -= remove_gap(below);
    }
    if (end == top_) {
      top_ = offset;
    } else {
      add_gap(offset, end - offset);
    }
  }

  [[nodiscard]] std::int64_t peak() const { return peak_; }

 private:
  using Gaps = std::map<std::int64_t, std::int64_t>;

  void add_gap(std::int64_t offset, std::int64_t bytes) {
    gaps_.emplace(offset, bytes);
    gaps_by_size_.emplace(bytes, offset);
  }

  std::int64_t remove_gap(Gaps::iterator gap) {
    const std::int64_t bytes = gap->second;
    gaps_by_size_.erase({bytes, gap->first});
    gaps_.erase(gap);
    return bytes;
  }

  Gaps gaps_;  ///< sizes by offset, all below `top_`
  std::set<std::pair<std::int64_t, std::int64_t>> gaps_by_size_;
  std::int64_t top_ = 0;
  std::int64_t peak_ = 0;
};

template <typename Key>
std::vector<std::size_t> sorted_by(const std::vector<Block>& blocks, const Key& key) {
  std::vector<std::size_t> indices(blocks.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::sort(indices, [&](std::size_t a, std::size_t b) {
    return std::pair(key(blocks[a]), a) < std::pair(key(blocks[b]), b);
  });
  return indices;
}

/// Allocates and frees as the program would.
Packing pack_in_order(const std::vector<Block>& blocks) {
  const std::vector<std::size_t> by_end = sorted_by(blocks, [](const Block& block) { return block.last; });
  auto ending = by_end.begin();
  Arena arena;
  Packing packing;
  packing.offsets.reserve(blocks.size());
  for (const Block& block : blocks) {
    for (; blocks[*ending].last < block.first; ++ending) arena.release(packing.offsets[*ending], blocks[*ending].bytes);
    packing.offsets.push_back(arena.take(block.bytes));
  }
  packing.bytes = arena.peak();
  return packing;
}

/// Places the largest blocks first, each as low as it fits, so that small ones can't split the space they need.
Packing pack_by_size(const std::vector<Block>& blocks) {
  Packing packing{std::vector<std::int64_t>(blocks.size())};
  std::multimap<std::int64_t, Block> placed;
  for (const std::size_t index : sorted_by(blocks, [](const Block& block) { return -block.bytes; })) {
    const Block& block = blocks[index];
    std::int64_t offset = 0;
    for (const auto& [start, other] : placed) {
      if (start >= offset + block.bytes) break;
      if (other.first <= block.last && block.first <= other.last) offset = std::max(offset, start + other.bytes);
    }
    placed.emplace(offset, block);
    packing.offsets[index] = offset;
    packing.bytes = std::max(packing.bytes, offset + block.bytes);
  }
  return packing;
}

std::int64_t rounded_up(std::int64_t bytes, std::int64_t alignment) { return ceil_div(bytes, alignment) * alignment; }

/// The same for clusters, so that others may lie in the gaps that one leaves for a while.
Packing interlock(const std::vector<Cluster>& clusters, const std::vector<Block>& outlines, std::int64_t alignment) {
  Packing packing{std::vector<std::int64_t>(clusters.size())};
  std::vector<Part> placed;
  for (const std::size_t index : sorted_by(outlines, [](const Block& block) { return -block.bytes; })) {
    std::vector<std::pair<std::int64_t, std::int64_t>> barred;  // offsets between these would make two overlap
    for (const auto& [start, block] : clusters[index]) {
      for (const Part& other : placed) {
        if (other.block.first <= block.last && block.first <= other.block.last)
          barred.emplace_back(other.offset - start - block.bytes, other.offset + other.block.bytes - start);
      }
    }
    std::ranges::sort(barred);
    std::int64_t offset = 0;
    for (const auto& [low, high] : barred) {
      if (low < offset && offset < high) offset = rounded_up(high, alignment);
    }
    for (const Part& part : clusters[index]) placed.push_back({offset + part.offset, part.block});
    packing.offsets[index] = offset;
    packing.bytes = std::max(packing.bytes, offset + outlines[index].bytes);
  }
  return packing;
}

}  // namespace

Packing pack_clusters(const std::vector<Cluster>& clusters, std::int64_t alignment) {
  std::vector<Block> outlines;
  std::size_t parts = 0;
  for (const Cluster& cluster : clusters) {
    Block& outline = outlines.emplace_back(Block{0, SIZE_MAX, 0});
    for (const auto& [offset, block] : cluster) {
      outline = {std::max(outline.bytes, rounded_up(offset + block.bytes, alignment)),
                 std::min(outline.first, block.first), std::max(outline.last, block.last)};
    }
    parts += cluster.size();
  }
  const std::vector<std::size_t> order = sorted_by(outlines, [](const Block& block) { return block.first; });
  std::vector<Block> in_order;
  in_order.reserve(order.size());
  for (const std::size_t index : order) in_order.push_back(outlines[index]);
  const Packing whole = pack(in_order);
  Packing packing{std::vector<std::int64_t>(clusters.size()), whole.bytes};
  for (std::size_t i = 0; i < order.size(); ++i) packing.offsets[order[i]] = whole.offsets[i];
  if (parts > kMostBlocksToPackBySize) return packing;
  Packing other = interlock(clusters, outlines, alignment);
  return other.bytes < packing.bytes ? other : packing;
}

Packing pack(const std::vector<Block>& blocks) {
  Packing packing = pack_in_order(blocks);
  if (blocks.size() > kMostBlocksToPackBySize) return packing;
  Packing other = pack_by_size(blocks);
  return other.bytes < packing.bytes ? other : packing;
}

}  // namespace rewrite
