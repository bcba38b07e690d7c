// Decides which ops go to the accelerator, and in which delegate.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "passes/lowering.hpp"

namespace rewrite {

/// A node with the operands that its lowering swallowed, such as `quantize(conv(dequantize, ...))`.
struct Unit {
  Fragment fragment;
  std::vector<ValueId> inputs;  ///< the values of the original graph that it reads, less constants
  bool is_idle = false;         ///< it only views, copies or converts
};

/// Lowers each needed node on trial, from the outputs back, and keeps the results beside the original nodes. A unit can
/// thus be sent back to the host at any time, and nothing is lowered twice.
class Placement {
 public:
  /// `objects` may keep a node on the host before it is tried.
  Placement(Graph& graph, Lowerer& lowerer, std::function<std::optional<Rejection>(NodeId)> objects);

  /// Finds the groups, given what has been sent back so far.
  void update();
  void send_to_host(std::span<const NodeId> units, const Rejection& why);
  /// Puts a unit in a later delegate than an earlier unit. Returns false if it has been parted from one before.
  bool part_from(NodeId unit, NodeId earlier);

  /// The nodes of the original graph, in topological order.
  [[nodiscard]] const std::vector<NodeId>& order() const { return order_; }
  /// Each group is one delegate. A group reads only from earlier ones, and from host nodes of its level or below.
  [[nodiscard]] const std::vector<std::vector<NodeId>>& groups() const { return groups_; }
  /// The most times that a path to the node passes from the accelerator to the host.
  [[nodiscard]] std::uint32_t level(NodeId node) const { return states_[node.index].level; }
  [[nodiscard]] bool is_on_host(NodeId node) const { return states_[node.index].on_host; }
  /// Whether it returns a value of the original graph. It may be any node.
  [[nodiscard]] bool is_output(NodeId node) const {
    return node.index < states_.size() && graph_.result_count(node) == 0;
  }
  /// Null unless the node has been lowered.
  [[nodiscard]] const Unit* unit(NodeId node) const { return states_[node.index].unit; }
  /// Whether its unit reads nothing, so that each delegate that needs it gets a copy.
  [[nodiscard]] bool is_copied(NodeId node) const { return unit(node) != nullptr && unit(node)->inputs.empty(); }
  /// Whether the host or another group reads this result of a group.
  [[nodiscard]] bool escapes(ValueId value) const { return escapes_.get(value); }
  /// Null if it was never tried, or was taken.
  [[nodiscard]] const Rejection* rejection(NodeId node) const { return states_[node.index].rejection; }

 private:
  struct State {
    const Unit* unit = nullptr;
    const Rejection* rejection = nullptr;
    std::uint32_t level = 0;
    NodeId parted_from;
    bool tried = false;
    bool sent_back = false;
    bool read_by_host = false;
    bool read_by_unit = false;
    bool on_host = false;
    bool in_group = false;
  };

  void try_node(NodeId node);
  [[nodiscard]] Unit make_unit(NodeId node, Fragment fragment) const;
  void reject(NodeId node, Rejection why);
  void mark_needed();
  void assign_levels();
  bool send_back_idle_groups();

  Graph& graph_;
  Lowerer& lowerer_;
  std::function<std::optional<Rejection>(NodeId)> objects_;
  std::vector<NodeId> order_;
  std::vector<State> states_;
  std::deque<Unit> units_;
  std::deque<Rejection> rejections_;
  std::vector<std::vector<NodeId>> groups_;
  IdMap<ValueId, bool> escapes_;
};

}  // namespace rewrite
