#include "ir/facts.hpp"

#include <algorithm>

#include "ir/graph.hpp"

namespace rewrite {

Facts::Entry* Facts::find(const Graph& graph, const void* analysis, ValueId value) {
  const auto of_node = entries_.find(graph.producer(value).index);
  if (of_node == entries_.end()) return nullptr;
  const auto found = std::ranges::find_if(
      of_node->second, [&](const Entry& entry) { return entry.analysis == analysis && entry.value == value; });
  return found == of_node->second.end() ? nullptr : &*found;
}

Facts::Entry& Facts::add(const Graph& graph, const void* analysis, ValueId value) {
  for (std::vector pending{graph.producer(value)}; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (watches(node)) continue;
    watched_[node] = true;
    for (const ValueId operand : graph.operands(node)) pending.push_back(graph.producer(operand));
  }
  return entries_[graph.producer(value).index].emplace_back(Entry{.analysis = analysis, .value = value});
}

void Facts::forget_from(const Graph& graph, NodeId changed) {
  for (std::vector pending{changed}; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (!watches(node)) continue;
    watched_[node] = false;
    if (entries_.erase(node.index) > 0) outdated_.push_back(node);
    for (const ValueId result : graph.results(node))
      graph.for_each_user(result, [&](NodeId user) { pending.push_back(user); });
  }
}

}  // namespace rewrite
