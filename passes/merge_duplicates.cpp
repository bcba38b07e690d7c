#include "passes/merge_duplicates.hpp"

#include <algorithm>
#include <bit>

#include "ir/order.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

/// Hashing all of a large constant would read every weight, so it is sampled at this many places.
constexpr std::size_t kSamples = 64;
constexpr std::size_t kSampleBytes = 64;

std::size_t hash_of(const Graph& graph, NodeId node) {
  std::size_t hash = hash_combine(graph.op(node).id, std::hash<const void*>()(&graph.stored_arguments(node)));
  for (const ValueId operand : graph.operands(node)) hash = hash_combine(hash + 1, operand.index);
  if (const Tensor* constant = graph.constant(graph.result(node))) {
    const std::string_view bytes = constant->bytes().text();
    hash = hash_combine(hash, std::hash<const void*>()(&constant->shape()));
    for (std::size_t at = 0; at < bytes.size(); at += std::max(kSampleBytes, bytes.size() / kSamples)) {
      hash = hash_combine(hash, std::hash<std::string_view>()(bytes.substr(at, kSampleBytes)));
    }
  }
  return hash;
}

bool are_duplicates(const Graph& graph, NodeId a, NodeId b) {
  if (&graph.op(a) != &graph.op(b) || &graph.stored_arguments(a) != &graph.stored_arguments(b)) return false;
  if (const Tensor* constant = graph.constant(graph.result(a))) return *constant == *graph.constant(graph.result(b));
  return std::equal(graph.operands(a).begin(), graph.operands(a).end(), graph.operands(b).begin());
}

/// An op without a definition may be random, or have effects.
bool is_pure(const OpDef& op) {
  return !op.has(Trait::Pinned) && (op.infer != nullptr || op.expand || op.has(Trait::Idle));
}

}  // namespace

std::size_t merge_duplicates(Graph& graph, const std::function<bool(NodeId)>& spare) {
  struct Slot {
    NodeId node;
    std::uint32_t hash = 0;
  };
  const std::vector<NodeId> order = topological_order(graph);
  std::vector<Slot> slots(std::bit_ceil((2 * order.size()) + 1));
  std::size_t merged = 0;
  for (const NodeId node : order) {
    if (!is_pure(graph.op(node)) || graph.result_count(node) == 0 || (spare && spare(node))) continue;
    const auto hash = static_cast<std::uint32_t>(hash_of(graph, node));
    std::size_t at = hash & (slots.size() - 1);
    while (slots[at].node && (slots[at].hash != hash || !are_duplicates(graph, slots[at].node, node)))
      at = (at + 1) & (slots.size() - 1);
    if (!slots[at].node) {
      slots[at] = {node, hash};
      continue;
    }
    for (std::size_t i = 0; i < graph.result_count(node); ++i)
      graph.replace_uses(graph.result(node, i), graph.result(slots[at].node, i));
    graph.erase(node);
    ++merged;
  }
  return merged;
}

}  // namespace rewrite
