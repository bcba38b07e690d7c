#include "passes/model_work.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/eval/fold.hpp"
#include "ir/order.hpp"
#include "ir/regions.hpp"

namespace rewrite {
namespace {

/// Of the nodes that do more than hold a value.
std::set<OriginId> origins_at_work(const Graph& outer) {
  std::set<OriginId> origins;
  for (const Graph* graph : with_all_regions(outer)) {
    for (const NodeId node : topological_order(*graph)) {
      if (graph->origin_id(node) && !graph->operands(node).empty()) origins.insert(graph->origin_id(node));
    }
  }
  return origins;
}

}  // namespace

double macs_of(const Graph& graph, NodeId node) {
  const OpDef& op = graph.op(node);
  if (!op.has(Trait::Multiplies)) return 0;
  if (op.count_macs != nullptr)
    return op.count_macs({op, graph.stored_arguments(node), graph.operand_types(node)}, graph.type(graph.result(node)));
  if (!op.expand) return 0;

  Graph definition;
  std::vector<Attr> arguments = graph.arguments(node);
  for (Attr& argument : arguments) {
    argument = argument.map_values([&](ValueId value) {
      const Tensor* constant = graph.constant(value);
      return constant != nullptr ? definition.add_constant(*constant) : definition.add_input({}, graph.type(value));
    });
  }
  double macs = 0;
  for (const NodeId part : cone_since(definition, op.expand(definition, arguments, false), NodeId{0}))
    macs += macs_of(definition, part);
  return macs;
}

IdMap<OriginId, Work> work_by_origin(const Graph& outer) {
  IdMap<OriginId, Work> work;
  for (const Graph* graph : with_all_regions(outer)) {
    for (const NodeId node : topological_order(*graph)) {
      const OpDef& op = graph->op(node);
      if (!graph->origin_id(node) || graph->result_count(node) == 0 || op.has(Trait::Idle) ||
          op.has(Trait::Structural) || op.has(Trait::HasRegions) || is_static(*graph, graph->result(node)))
        continue;
      Work& own = work[graph->origin_id(node)];
      own.macs += macs_of(*graph, node);
      for (const Type type : graph->result_types(node)) own.elements += static_cast<double>(type.size());
    }
  }
  return work;
}

IdMap<OriginId, bool> origins_in_delegates(const Program& program) {
  IdMap<OriginId, bool> found;
  for (const Delegate& delegate : program.delegates) {
    for (const OriginId origin : origins_at_work(delegate.graph)) found[origin] = true;
  }
  return found;
}

WorkShares share_work(const IdMap<OriginId, Work>& model, const Program& program, std::span<const HostOp> host_ops) {
  const IdMap<OriginId, Work> on_host = work_by_origin(program.main);
  const IdMap<OriginId, bool> is_delegated = origins_in_delegates(program);
  IdMap<OriginId, bool> is_left;
  for (const HostOp& op : host_ops) is_left[op.origin] = true;
  std::set<OriginId> origins = origins_at_work(program.main);
  for (const Delegate& delegate : program.delegates) origins.merge(origins_at_work(delegate.graph));

  WorkShares shares;
  // Nothing is left of a layer that was fused into a later op, so its products count with the next op that remains.
  double fused_macs = 0;
  for (OriginId origin{0}; !origins.empty() && origin <= *origins.rbegin(); ++origin.index) {
    Work whole = model.get(origin);
    whole.macs += std::exchange(fused_macs, 0);
    if (!is_delegated.get(origin) && on_host.get(origin).elements == 0) {
      fused_macs = whole.macs;
      continue;
    }
    const double host_macs = is_delegated.get(origin) ? std::min(whole.macs, on_host.get(origin).macs) : whole.macs;
    shares.host.macs += host_macs;
    shares.npu.macs += whole.macs - host_macs;
    (is_delegated.get(origin) && !is_left.get(origin) ? shares.npu : shares.host).elements += whole.elements;
  }
  return shares;
}

}  // namespace rewrite
