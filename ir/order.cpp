#include "ir/order.hpp"

#include <unordered_map>

#define BOOST_ALLOW_DEPRECATED_HEADERS  // Boost.Graph 1.74 includes some of its own
#include <boost/graph/depth_first_search.hpp>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

enum class Visit : std::uint8_t { NotYet, Open, Done };

}  // namespace
}  // namespace rewrite

template <>
struct boost::color_traits<rewrite::Visit> {
  static rewrite::Visit white() { return rewrite::Visit::NotYet; }
  static rewrite::Visit gray() { return rewrite::Visit::Open; }
  static rewrite::Visit black() { return rewrite::Visit::Done; }
};

namespace rewrite {
namespace {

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

/// The IR as Boost.Graph sees it, with no copy made: an edge leads from a node to the producer of each operand, or to
/// no id if `stop` holds for that operand.
template <typename Stop>
struct Reads {
  // NOLINTBEGIN(readability-identifier-naming): Boost.Graph asks for these names.
  using vertex_descriptor = NodeId;
  using edge_descriptor = ValueId;
  using out_edge_iterator = const ValueId*;
  using degree_size_type = std::size_t;
  using directed_category = boost::directed_tag;
  using edge_parallel_category = boost::allow_parallel_edge_tag;
  using traversal_category = boost::incidence_graph_tag;
  // NOLINTEND(readability-identifier-naming)

  const Graph& graph;
  const Stop& stop;

  friend std::size_t out_degree(NodeId node, const Reads& reads) { return reads.graph.operands(node).size(); }
  friend std::pair<const ValueId*, const ValueId*> out_edges(NodeId node, const Reads& reads) {
    const std::span<const ValueId> operands = reads.graph.operands(node);
    return {operands.data(), operands.data() + operands.size()};
  }
  friend NodeId target(ValueId operand, const Reads& reads) {
    return reads.stop(operand) ? NodeId() : reads.graph.producer(operand);
  }
  /// An operand doesn't know its reader. Boost's concept check asks for this, but its depth-first walk doesn't.
  friend NodeId source(ValueId /*operand*/, const Reads& /*reads*/) { return {}; }
};

/// A property map over some `States`. No id counts as done, so a walk ends there.
template <typename States>
struct Colours {
  // NOLINTBEGIN(readability-identifier-naming)
  using key_type = NodeId;
  using value_type = Visit;
  using reference = Visit;
  using category = boost::read_write_property_map_tag;
  // NOLINTEND(readability-identifier-naming)

  States* states;

  friend Visit get(Colours colours, NodeId node) { return node ? (*colours.states)[node.index] : Visit::Done; }
  friend void put(Colours colours, NodeId node, Visit state) { (*colours.states)[node.index] = state; }
};

struct AppendWhenDone : boost::default_dfs_visitor {
  std::vector<NodeId>* order;

  void finish_vertex(NodeId node, const auto& /*reads*/) const { order->push_back(node); }
  static void back_edge(ValueId edge, const auto& reads) {
    throw error("the graph has a cycle through {}", describe(reads.graph, target(edge, reads)));
  }
};

/// Depth first. Boost.Graph keeps a stack of its own, which matters because a graph can be millions of nodes deep.
template <typename States, typename Stop>
class Walk {
 public:
  Walk(const Graph& graph, States states, const Stop& stop) : reads_{graph, stop}, states_(std::move(states)) {}

  void append_after_operands(NodeId root, std::vector<NodeId>& order) {
    if (states_[root.index] == Visit::NotYet)
      boost::depth_first_visit(reads_, root, AppendWhenDone{{}, &order}, Colours<States>{&states_});
  }

  /// The same, in the same order. Most of a large graph is one chain of first operands, on which Boost's stack would
  /// take ten times the memory and twice the time. So that chain is only listed, and Boost walks what branches off it.
  void append_along_chain(NodeId root, std::vector<NodeId>& order) {
    const Graph& graph = reads_.graph;
    Store<NodeId> chain;
    for (NodeId node = root; states_[node.index] == Visit::NotYet;) {
      states_[node.index] = Visit::Open;
      chain.push_back(node);
      if (!graph.operands(node).empty()) node = graph.producer(graph.operands(node).front());
    }
    for (; !chain.empty(); chain.pop_back()) {
      for (const ValueId operand : graph.operands(chain.back())) {
        const NodeId producer = graph.producer(operand);
        if (states_[producer.index] == Visit::Open) AppendWhenDone::back_edge(operand, reads_);
        append_after_operands(producer, order);
      }
      states_[chain.back().index] = Visit::Done;
      order.push_back(chain.back());
    }
  }

  std::vector<NodeId> cone_of(std::span<const ValueId> roots) && {
    std::vector<NodeId> order;
    for (const ValueId root : roots) {
      if (!reads_.stop(root)) append_after_operands(reads_.graph.producer(root), order);
    }
    return order;
  }

 private:
  Reads<Stop> reads_;
  States states_;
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
  for (const Output& output : graph.outputs()) walk.append_along_chain(output.node, order);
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
