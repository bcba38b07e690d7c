#include "driver/float_work.hpp"

#include <algorithm>

#include "ir/order.hpp"
#include "ir/regions.hpp"

namespace rewrite {
namespace {

/// For each result that is computed in float between codes, the first op on the way to it.
std::vector<NodeId> float_work_in(const Graph& graph) {
  struct Trail {
    bool starts_at_codes = false;
    NodeId first_work;
  };
  IdMap<NodeId, Trail> trails;
  std::vector<NodeId> found;
  for (const NodeId node : topological_order(graph)) {
    const OpDef& op = graph.op(node);
    Trail trail{op.has(Trait::Dequantizes)};
    for (const ValueId operand : graph.operands(node)) {
      const Trail earlier = trails.get(graph.producer(operand));
      if (is_float(graph.type(operand).dtype()) && earlier.starts_at_codes && !trail.first_work) trail = earlier;
    }
    const auto is_real = [](Type type) { return is_float(type.dtype()); };
    if (trail.first_work && op.has(Trait::Quantizes)) found.push_back(trail.first_work);
    if (std::ranges::none_of(graph.result_types(node), is_real)) continue;
    if (!trail.first_work && !op.has(Trait::Dequantizes) && !op.has(Trait::Structural) && !op.has(Trait::Idle))
      trail.first_work = node;
    trails[node] = trail;
  }
  return found;
}

}  // namespace

std::optional<std::string> describe_float_work(const Graph& main, const Target& target, const Target& host) {
  if (target.vocabulary != TargetVocabulary::Host && !target.is_integer_only()) return std::nullopt;
  std::size_t count = 0;
  std::string first;
  for (const Graph* graph : with_all_regions(main)) {
    const std::vector<NodeId> work = float_work_in(*graph);
    if (count == 0 && !work.empty()) first = describe(*graph, work.front());
    count += work.size();
  }
  if (count == 0) return std::nullopt;
  const std::string advice = host.text_setting("float_work_advice");
  return fmt::format("{} in float on the host, {}{}{}{}",
                     count == 1 ? "1 quantized op runs" : fmt::format("{} quantized ops run", count),
                     count == 1 ? "namely " : "first ", first, advice.empty() ? "" : "; ", advice);
}

}  // namespace rewrite
