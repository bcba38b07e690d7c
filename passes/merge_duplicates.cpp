#include "passes/merge_duplicates.hpp"

#include <algorithm>
#include <utility>

#include "ir/order.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

std::size_t hash_of(const Graph& graph, NodeId node) {
  std::size_t hash = hash_combine(0, graph.prototype(node).serial);
  for (const ValueId operand : graph.operands(node)) hash = hash_combine(hash + 1, operand.index);
  if (const Tensor* constant = graph.constant(graph.result(node))) {
    hash = hash_combine(hash, constant->bytes().fingerprint());
  }
  return hash;
}

bool are_duplicates(const Graph& graph, NodeId a, NodeId b) {
  if (&graph.prototype(a) != &graph.prototype(b)) return false;
  if (const Tensor* constant = graph.constant(graph.result(a))) return *constant == *graph.constant(graph.result(b));
  return std::equal(graph.operands(a).begin(), graph.operands(a).end(), graph.operands(b).begin());
}

/// An op without a definition may be random, or have effects.
bool is_pure(const OpDef& op) { return !op.has(Trait::Pinned) && (op.infers_types() || op.has(Trait::Idle)); }

/// The nodes met so far, no two of which are duplicates.
class Distinct {
 public:
  explicit Distinct(const Graph& graph) : graph_(graph) {}

  /// Its duplicate, if one was met; otherwise the node is noted, and returned.
  NodeId representative(NodeId node) {
    if (graph_.operands(node).empty()) return find_or_add(node);
    // Duplicates read the same values. Most values have one reader, which then need not go into the table at all.
    Readers& readers = readers_[graph_.operands(node).front()];
    if (!readers.first) return readers.first = node;
    if (!std::exchange(readers.are_in_table, true)) find_or_add(readers.first);
    return find_or_add(node);
  }

 private:
  struct Readers {
    NodeId first;
    bool are_in_table = false;
  };
  struct Slot {
    NodeId node;
    std::uint32_t hash = 0;
  };

  Slot& slot_at(std::size_t position) { return slots_[position & (slots_.size() - 1)]; }

  void grow() {
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (!old.node) continue;
      std::size_t at = old.hash;
      while (slot_at(at).node) ++at;
      slot_at(at) = old;
    }
  }

  NodeId find_or_add(NodeId node) {
    if (2 * count_ >= slots_.size()) grow();
    const auto hash = static_cast<std::uint32_t>(hash_of(graph_, node));
    std::size_t at = hash;
    for (; slot_at(at).node; ++at) {
      if (slot_at(at).hash == hash && are_duplicates(graph_, slot_at(at).node, node)) return slot_at(at).node;
    }
    slot_at(at) = {node, hash};
    ++count_;
    return node;
  }

  const Graph& graph_;
  IdMap<ValueId, Readers> readers_;
  std::vector<Slot> slots_ = std::vector<Slot>(64);
  std::size_t count_ = 0;
};

}  // namespace

std::size_t merge_duplicates(Graph& graph, const std::function<bool(NodeId)>& spare) {
  Distinct distinct(graph);
  std::size_t merged = 0;
  for (const NodeId node : topological_order(graph)) {
    if (!is_pure(graph.op(node)) || graph.result_count(node) == 0 || (spare && spare(node))) continue;
    const NodeId kept = distinct.representative(node);
    if (kept == node) continue;
    for (std::size_t i = 0; i < graph.result_count(node); ++i)
      graph.replace_uses(graph.result(node, i), graph.result(kept, i));
    graph.erase(node);
    ++merged;
  }
  return merged;
}

}  // namespace rewrite
