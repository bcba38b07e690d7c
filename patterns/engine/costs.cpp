#include "patterns/engine/costs.hpp"

#include <set>

#include "patterns/engine/interpreter.hpp"

namespace rewrite {
namespace {

constexpr double kUsualMacs = 128;

}  // namespace

double cost_of(Graph& graph, NodeId node, const Capabilities& target) {
  const OpDef& op = graph.op(node);
  if (const auto line = target.cycles.find(&op); line != target.cycles.end()) {
    std::vector<Attr> arguments = graph.arguments(node);
    arguments.push_back(Builder::as_results(op, graph.results(node)));
    return Interpreter({graph, target}).call(*line->second, arguments).real();
  }
  if (op.has(Trait::Idle) || graph.operands(node).empty()) return 0;
  double cost = 0;
  for (const Type type : graph.operand_types(node)) cost += static_cast<double>(type.bytes());
  for (const Type type : graph.result_types(node)) cost += static_cast<double>(type.bytes());
  if (op.count_macs == nullptr) return cost;
  const auto macs = target.settings.find("macs");
  return cost +
         (op.count_macs({op, graph.stored_arguments(node), graph.operand_types(node)},
                        graph.result_types(node).front()) /
          (macs != target.settings.end() && macs->second.is_int() ? std::max(macs->second.real(), 1.0) : kUsualMacs));
}

std::vector<NodeId> nodes_freed(const Graph& graph, std::span<const ValueId> replaced, std::span<const ValueId> kept,
                                std::span<const NodeId> added, NodeId first_new) {
  std::set<ValueId> needed(kept.begin(), kept.end());
  for (const NodeId node : added) needed.insert(graph.operands(node).begin(), graph.operands(node).end());
  std::set<NodeId> freed;
  const auto stays = [&](ValueId value) {
    if (std::ranges::count(replaced, value) > 0) return false;
    return needed.contains(value) ||
           graph.any_user(value, [&](NodeId user) { return user < first_new && !freed.contains(user); });
  };
  for (std::vector<ValueId> pending(replaced.begin(), replaced.end()); !pending.empty();) {
    const NodeId node = graph.producer(pending.back());
    pending.pop_back();
    if (freed.contains(node) || std::ranges::any_of(graph.results(node), stays)) continue;
    freed.insert(node);
    pending.insert(pending.end(), graph.operands(node).begin(), graph.operands(node).end());
  }
  return {freed.begin(), freed.end()};
}

}  // namespace rewrite
