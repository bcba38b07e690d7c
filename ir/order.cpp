#include "ir/order.hpp"

#include <unordered_map>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

enum class Visit : std::uint8_t { NotYet, Open, Done };

/// The states of the nodes of a cone, which is often tiny beside its graph.
class SparseStates {
 public:
  explicit SparseStates(const Graph& graph) : total_(graph.next_node().index) {}

  Visit& operator[](std::uint32_t index) {
    if (dense_.empty() && sparse_.size() < total_ / kDenseFraction) return sparse_[index];
    if (dense_.empty()) {
      dense_.resize(total_);
      for (const auto& [known, state] : sparse_) dense_[known] = state;
    }
    return dense_[index];
  }

 private:
  /// Clearing this many bytes takes as long as adding one entry to the map.
  static constexpr std::size_t kDenseFraction = 1024;
  std::size_t total_;
  std::unordered_map<std::uint32_t, Visit> sparse_;
  std::vector<Visit> dense_;
};

/// The states of the nodes from `first` on. They grow as needed, since a cone may lie far from the end of its graph.
struct RecentStates {
  NodeId first;
  IdMap<NodeId, Visit> states;
  Visit& operator[](std::uint32_t index) { return states[{index - first.index}]; }
};

/// Depth first, with a stack of its own, because a graph can be millions of nodes deep.
template <typename States, typename Stop>
class Walk {
 public:
  Walk(const Graph& graph, States states, const Stop& stop) : graph_(graph), states_(std::move(states)), stop_(stop) {}

  void append_after_operands(NodeId root, std::vector<NodeId>& order) {
    if (states_[root.index] == Visit::NotYet) open(root);
    while (!stack_.empty()) {
      Frame& top = stack_.back();
      const std::span<const ValueId> operands = graph_.operands(top.node);
      if (top.next_operand == operands.size()) {
        states_[top.node.index] = Visit::Done;
        order.push_back(top.node);
        stack_.pop_back();
        continue;
      }
      const ValueId operand = operands[top.next_operand++];
      if (stop_(operand)) continue;
      const NodeId producer = graph_.producer(operand);
      const Visit state = states_[producer.index];
      if (state == Visit::Open) throw error("the graph has a cycle through {}", describe(graph_, producer));
      if (state == Visit::NotYet) open(producer);
    }
  }

  std::vector<NodeId> cone_of(std::span<const ValueId> roots) && {
    std::vector<NodeId> order;
    for (const ValueId root : roots) {
      if (!stop_(root)) append_after_operands(graph_.producer(root), order);
    }
    return order;
  }

 private:
  struct Frame {
    NodeId node;
    std::uint32_t next_operand;
  };

  void open(NodeId node) {
    states_[node.index] = Visit::Open;
    stack_.push_back({node, 0});
  }

  const Graph& graph_;
  States states_;
  const Stop& stop_;
  Store<Frame> stack_;
};

bool writes_in_place(const Graph& graph) {
  for (NodeId node{0}; node < graph.next_node(); ++node.index) {
    if (graph.is_live(node) && graph.op(node).has(Trait::InPlace)) return true;
  }
  return false;
}

}  // namespace

std::vector<NodeId> topological_order(const Graph& graph) {
  std::vector<NodeId> order;
  order.reserve(graph.live_nodes());
  const auto never = [](ValueId) { return false; };
  Walk walk(graph, std::vector<Visit>(graph.next_node().index), never);
  const auto append = [&](NodeId node) { walk.append_after_operands(node, order); };
  for (const Input& input : graph.inputs()) append(graph.producer(input.value));
  if (writes_in_place(graph)) {
    for (NodeId node{0}; node < graph.next_node(); ++node.index) {
      if (graph.is_live(node)) append(node);
    }
  }
  for (const Output& output : graph.outputs()) append(output.node);
  return order;
}

std::vector<NodeId> cone_of(const Graph& graph, std::span<const ValueId> roots,
                            const std::function<bool(ValueId)>& stop) {
  return Walk(graph, SparseStates(graph), stop).cone_of(roots);
}

std::vector<NodeId> cone_since(const Graph& graph, std::span<const ValueId> roots, NodeId first) {
  const auto is_old = [&](ValueId value) { return !value || graph.producer(value) < first; };
  return Walk(graph, RecentStates{first}, is_old).cone_of(roots);
}

std::string describe(const Graph& graph, NodeId node) {
  const Origin* origin = graph.origin(node);
  return origin != nullptr ? to_string(*origin) : graph.op(node).name;
}

}  // namespace rewrite
