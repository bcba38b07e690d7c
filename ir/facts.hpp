// What analyses have found out about the values of a graph.
#pragma once

#include <exception>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/attr.hpp"
#include "ir/ids.hpp"

namespace rewrite {

class Graph;

/// A fact depends only on what its value is computed from, so the graph drops it when any of that changes.
class Facts {
 public:
  struct Entry {
    const void* analysis = nullptr;
    ValueId value;
    Attr fact;
    std::exception_ptr failure;  ///< what the analysis threw, if it gave no fact
    bool is_settled = false;     ///< false while it is being computed
    bool covers_cone = false;    ///< all that the value is computed from has an entry too
  };

  /// Null if there is none. An entry stays where it is until one is added for the same node.
  [[nodiscard]] Entry* find(const Graph& graph, const void* analysis, ValueId value);
  Entry& add(const Graph& graph, const void* analysis, ValueId value);

  /// Whether any fact may depend on the node.
  [[nodiscard]] bool watches(NodeId node) const { return watched_.get(node); }
  /// Drops the facts that depend on the node.
  void forget_from(const Graph& graph, NodeId changed);
  void forget_erased(NodeId node) { entries_.erase(node.index); }
  [[nodiscard]] bool has_outdated() const { return !outdated_.empty(); }
  /// The nodes that have lost a fact since the last call.
  [[nodiscard]] std::vector<NodeId> take_outdated() { return std::exchange(outdated_, {}); }

 private:
  std::unordered_map<std::uint32_t, std::vector<Entry>> entries_;  ///< by node
  IdMap<NodeId, bool> watched_;                                    ///< with a node, so are its operands
  std::vector<NodeId> outdated_;
};

}  // namespace rewrite
