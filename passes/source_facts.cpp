#include "passes/source_facts.hpp"

#include <algorithm>
#include <unordered_map>

#include "ir/eval/fold.hpp"
#include "ir/op_table.hpp"
#include "ir/regions.hpp"

namespace rewrite {
namespace {

/// Whether an operand of this arithmetic is an integer tensor that the same source op cast to a float. A known
/// scalar is only a number, and a sensor's samples that are scaled by a constant are codes already.
bool has_promoted_operand(const Graph& graph, NodeId node) {
  static const OpDef& cast = builtin_op("cast");
  const std::span<const ValueId> operands = graph.operands(node);
  if (!graph.op(node).has(Trait::Pointwise) || operands.size() != 2) return false;
  return std::any_of(operands.begin(), operands.end(), [&](ValueId operand) {
    const NodeId producer = graph.producer(operand);
    if (&graph.op(producer) != &cast || graph.origin_id(producer) != graph.origin_id(node)) return false;
    const ValueId source = graph.operands(producer).front();
    const ValueId other = operands[operand == operands.front() ? 1 : 0];
    if (bit_width(graph.type(source).dtype()) <= 16 && !is_static(graph, source) && is_static(graph, other))
      return false;
    return is_float(graph.type(operand).dtype()) && is_integer(graph.type(source).dtype()) &&
           (graph.type(source).rank() > 0 || !is_constant(graph, source));
  });
}

}  // namespace

SourceFacts::SourceFacts(const Graph& graph) {
  for (const Graph* each : with_all_regions(graph)) add(*each);
}

void SourceFacts::add(const Graph& graph) {
  for (NodeId node{0}; node < graph.next_node(); ++node.index) {
    if (!graph.is_live(node) || !graph.origin_id(node) || graph.operands(node).empty() || graph.result_count(node) == 0)
      continue;
    Facts& facts = by_origin_[graph.origin_id(node)];
    facts.has_several_ops = facts.has_several_ops || (facts.only_op != nullptr && facts.only_op != &graph.op(node));
    facts.only_op = &graph.op(node);
    if (has_promoted_operand(graph, node)) facts.is_mixed_arithmetic = has_mixed_arithmetic_ = true;
  }
}

bool SourceFacts::is_as_written(const Graph& graph, NodeId node) const {
  const Facts facts = facts_of(graph, node);
  return facts.only_op == &graph.op(node) && !facts.has_several_ops;
}

bool SourceFacts::is_mixed_arithmetic(const Graph& graph, NodeId node) const {
  return facts_of(graph, node).is_mixed_arithmetic;
}

void give_every_node_an_origin(Graph& graph) {
  std::unordered_map<const OpDef*, OriginId> shared;
  for (NodeId node{0}; node < graph.next_node(); ++node.index) {
    if (!graph.is_live(node) || graph.origin_id(node)) continue;
    // Facts are kept by origin, so each op that does work needs its own. Views can be very many.
    const OpDef& op = graph.op(node);
    OriginId& origin = shared[&op];
    if (!origin || !(op.has(Trait::Idle) || op.has(Trait::Aliases))) origin = graph.add_origin({op.name});
    graph.set_origin(node, origin);
  }
}

}  // namespace rewrite
