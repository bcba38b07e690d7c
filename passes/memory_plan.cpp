#include "passes/memory_plan.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include <range/v3/view/enumerate.hpp>

#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

/// Packing by size is quadratic, so it is only tried where that takes a few milliseconds.
constexpr std::size_t kMostBlocksToPackBySize = 2048;

/// The memory of a tensor and its views, needed from step `first` through step `last`.
struct Block {
  std::int64_t bytes;
  std::size_t first;
  std::size_t last;
};
using BlockId = Id<Block>;

struct Packing {
  std::vector<std::int64_t> offsets;  ///< by block
  std::int64_t bytes = 0;
};

std::vector<NodeId> delegate_calls(const Graph& graph, const std::vector<NodeId>& nodes) {
  const OpDef& delegate_op = builtin_op("delegate");
  std::vector<NodeId> calls;
  std::ranges::copy_if(nodes, std::back_inserter(calls), [&](NodeId node) { return &graph.op(node) == &delegate_op; });
  return calls;
}

/// Depth first, which computes a value just before its first use and so keeps lifetimes short.
std::vector<NodeId> execution_order(const Graph& graph) {
  const auto index_of = [&](NodeId call) { return graph.argument(call, "index").integer(); };
  std::vector<NodeId> calls = delegate_calls(graph, topological_order(graph));
  std::ranges::sort(calls, {}, index_of);

  std::vector<ValueId> roots;
  roots.reserve(graph.inputs().size() + calls.size() + graph.outputs().size());
  for (const Input& input : graph.inputs()) roots.push_back(input.value);
  for (const NodeId call : calls) roots.push_back(graph.result(call));
  for (const Output& output : graph.outputs()) roots.push_back(graph.value_of(output));
  std::vector<NodeId> order = cone_of(graph, roots, [](ValueId) { return false; });
  for (const Output& output : graph.outputs()) order.push_back(output.node);

  std::int64_t next = 0;
  for (const NodeId call : delegate_calls(graph, order)) {
    if (index_of(call) != next) {
      throw error("delegates must run once each and in order, but {} would run in the place of {}", index_of(call),
                  next);
    }
    ++next;
  }
  return order;
}

/// Blocks come in the order of their first step. Constants and their views have none.
std::vector<Block> find_blocks(const Graph& graph, const std::vector<NodeId>& order,
                               IdMap<ValueId, BlockId>& block_of) {
  const OpDef& view_op = builtin_op("view");
  const OpDef& constant_op = builtin_op("const");
  std::vector<Block> blocks;
  const auto keep_until = [&](ValueId value, std::size_t step) {
    if (const BlockId block = block_of.get(value)) blocks[block.index].last = step;
  };
  for (const auto& [step, node] : ranges::views::enumerate(order)) {
    if (&graph.op(node) == &view_op) {
      block_of[graph.result(node)] = block_of.get(graph.operands(node).front());
    } else if (&graph.op(node) != &constant_op) {
      for (const ValueId operand : graph.operands(node)) keep_until(operand, step);
      // The caller writes all inputs before anything runs.
      const std::size_t first = step < graph.inputs().size() ? 0 : step;
      for (const ValueId value : graph.results(node)) {
        block_of[value] = {static_cast<std::uint32_t>(blocks.size())};
        blocks.push_back({ceil_div(graph.type(value).bytes(), kArenaAlignment) * kArenaAlignment, first, first});
      }
    }
  }
  for (const Input& input : graph.inputs()) {
    if (input.state) keep_until(input.value, order.size());
  }
  for (const Output& output : graph.outputs()) {
    keep_until(graph.value_of(output), order.size());
    if (output.updates) keep_until(graph.inputs().at(*output.updates).value, order.size());
  }
  return blocks;
}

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

}  // namespace

MemoryPlan plan_memory(const Graph& main) {
  MemoryPlan plan{.order = execution_order(main)};
  IdMap<ValueId, BlockId> block_of;
  const std::vector<Block> blocks = find_blocks(main, plan.order, block_of);
  Packing packing = pack_in_order(blocks);
  if (blocks.size() <= kMostBlocksToPackBySize) {
    if (Packing other = pack_by_size(blocks); other.bytes < packing.bytes) packing = std::move(other);
  }
  plan.arena_bytes = packing.bytes;
  for (const NodeId node : plan.order) {
    for (const ValueId value : main.results(node)) {
      if (const BlockId block = block_of.get(value)) plan.offsets[value] = packing.offsets[block.index];
    }
  }
  return plan;
}

}  // namespace rewrite
