// In a graph, the ops that compute on codes name their grids. In a .tflite file each tensor has one, and an operator
// that only picks or places codes wants the same on all of its tensors. This chooses them.
#pragma once

#include <span>
#include <string>

#include "ir/graph.hpp"

namespace rewrite::micro {

constexpr std::string_view kBuiltinPrefix = "tfl.";

/// The node's argument for the grid of a tensor parameter, or of `result`; none if it has no such parameter.
[[nodiscard]] Attr grid_argument(const Graph& graph, NodeId node, const std::string& tensor);

class SharedGrids {
 public:
  SharedGrids(const Graph& graph, std::span<const NodeId> order);

  /// The first that is not none stands, for all values that must share a grid with this one.
  void propose(ValueId value, const Attr& grid);
  /// Proposes those that the nodes name.
  void settle();

  [[nodiscard]] Attr of(ValueId value);
  /// The grid that the node's operator must find on an operand; none if any will do.
  [[nodiscard]] Attr wanted(NodeId node, const std::string& param, ValueId operand);

 private:
  [[nodiscard]] bool keeps_grid(NodeId node, ValueId operand) const;
  ValueId leader_of(ValueId value);

  const Graph& graph_;
  std::span<const NodeId> order_;
  IdMap<ValueId, ValueId> parents_;
  IdMap<ValueId, Attr> grids_;  ///< by leader
};

}  // namespace rewrite::micro
