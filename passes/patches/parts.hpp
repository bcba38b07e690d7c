// What ops read for a part of their results. All that is known of each op is in the module `patches.parts`.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "patterns/driver.hpp"

namespace rewrite {

/// The cells of a tensor from `start` up to `end`, along each axis.
struct Box {
  Shape start;
  Shape end;

  [[nodiscard]] static Box all_of(Type type) { return {Shape(type.rank()), type.shape()}; }
  /// With other bounds along one axis.
  [[nodiscard]] Box along(std::size_t axis, std::int64_t from, std::int64_t to) const;
  /// The share `index` of `count` even ones along an axis.
  [[nodiscard]] Box share(std::size_t axis, std::int64_t index, std::int64_t count) const;
  [[nodiscard]] Shape size() const;
  [[nodiscard]] bool is_empty() const;
  /// Grows to the least box that holds both.
  void include(const Box& other);

  friend auto operator<=>(const Box&, const Box&) = default;
};

/// The axes of an image along which it is cut.
constexpr std::size_t kRowAxis = 1;
constexpr std::size_t kColumnAxis = 2;

class Parts {
 public:
  Parts(Graph& graph, const Engine& engine) : graph_(graph), engine_(engine) {}

  /// Whether the node can compute less than all of its result.
  [[nodiscard]] bool has_parts(NodeId node);
  /// What the node reads of an operand for a box that it can compute. It is empty if that is nothing but padding.
  [[nodiscard]] Box read_for(NodeId node, std::size_t operand, const Box& computed);
  /// What each of the nodes computes for a box of the last one's result. They are in running order, and no result but
  /// the last is read by another node. Those at the start are left out if one of them would read nothing.
  [[nodiscard]] std::vector<Box> boxes_for(std::span<const NodeId> nodes, const Box& last);

  /// Calls a function of the module.
  [[nodiscard]] Attr ask(std::string_view function, const std::vector<Attr>& arguments) const;

 private:
  struct Window {
    std::size_t axis;  ///< of the operand
    std::int64_t stride;
    std::int64_t span;
    std::int64_t before;
    std::int64_t grain;
  };
  /// For one axis of a result: a window for each operand that has one. It is empty if the axis can't be cut.
  using Windows = std::vector<std::optional<Window>>;

  const std::vector<Windows>& windows_of(NodeId node);
  /// The least box that the node can compute around `wanted`.
  Box computable(NodeId node, Box wanted);

  Graph& graph_;
  const Engine& engine_;
  std::map<NodeId, std::vector<Windows>> windows_;
};

}  // namespace rewrite
