// One C function of nested loops. What it reads is computed on the way where that repeats no work, and is then never
// stored: a quantized convolution, its scaling, its activation and its rounding become one nest.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "ir/support/diagnostic.hpp"
#include "serialize/c/index.hpp"

namespace rewrite::c {

/// What the nests of one graph know of its nodes.
struct Fusion {
  explicit Fusion(const Graph& fused);

  const Graph& graph;
  /// Whether all that read a node's result do so for one element of one node.
  IdMap<NodeId, bool> has_one_reader;
  IdMap<NodeId, bool> is_stored;  ///< set as it turns out that a result must lie in memory
};

/// The value whose elements a view shows; for any other, itself.
[[nodiscard]] ValueId behind_views(const Graph& graph, ValueId value);
/// Whether `Nest::compute` knows the node's op.
[[nodiscard]] bool gives_single_elements(const Graph& graph, NodeId node);

struct NestCode {
  std::string text;             ///< the function's parameters and body
  std::vector<ValueId> reads;   ///< its first parameters
  std::vector<ValueId> writes;  ///< the others
  bool may_fail = false;        ///< if so, it returns a status

  /// How often it does each thing.
  std::map<NodeId, double> elements;
  double turns = 0;
  double accesses = 0;
};

class Nest {
 public:
  /// Unless it `fuses`, it reads all from memory.
  Nest(Fusion& fusion, std::vector<ValueId> writes, bool fuses = true);

  /// Opens a loop for each axis, and calls `body` with the position along each.
  void loop(const Shape& shape, const std::function<void(const std::vector<Index>&)>& body);
  /// The same, with the position in row-major order.
  void for_each_element(const Shape& shape, const std::function<void(const Index&)>& body);
  /// A variable or a literal that holds this element.
  [[nodiscard]] std::string read(ValueId value, const Index& index);
  /// The same by running the node, which fails if a position in an operand is not linear.
  [[nodiscard]] std::optional<std::string> compute(NodeId node, const Index& index);
  /// An element of `indices` as a position along an axis of this size. The function fails if it lies outside.
  [[nodiscard]] Index read_position(ValueId indices, const Index& index, std::int64_t size);
  /// The parameter that points to a value in memory.
  [[nodiscard]] std::string pointer(ValueId value);
  void write(ValueId value, const Index& index, const std::string& element);

  /// Declares a variable.
  [[nodiscard]] std::string variable(DType dtype, const std::string& expression);
  /// `total = op(total, term)`; a 16-bit float is not rounded.
  void accumulate(const std::string& total, std::string_view op, DType dtype, const std::string& term);
  void line(std::string_view text);
  /// Notes that each turn of the open loops makes this many of the node's elements.
  void count(NodeId node, double elements = 1);

  [[nodiscard]] NestCode finish() &&;

 private:
  [[nodiscard]] bool may_compute(NodeId node) const;
  [[nodiscard]] std::string number(const Attr& value, DType dtype);
  [[nodiscard]] std::optional<std::string> pointwise(NodeId node, const Index& index);
  [[nodiscard]] std::string expression(NodeId node, std::vector<std::string> operands);
  [[nodiscard]] std::optional<std::string> taken(NodeId node, const Index& index);
  [[nodiscard]] std::optional<std::string> reduced(NodeId node, const Index& index);
  void fail_if(const std::string& condition, std::string_view status);

  Fusion& fusion_;
  const Graph& graph_;
  NestCode code_;
  std::string body_;
  int depth_ = 1;
  int names_ = 0;
  int nodes_left_;          ///< that it may still take in, which bounds its depth and its parameters
  bool is_shared_ = false;  ///< while it runs a node that other nests may run too
  double turns_ = 1;        ///< of the innermost open loop, in all
  /// The elements that variables in scope hold, by their value and position.
  std::vector<std::pair<std::pair<ValueId, std::string>, std::string>> known_;
};

/// The sum of each position times its step.
[[nodiscard]] Index stepped(const std::vector<Index>& positions, std::span<const std::int64_t> steps,
                            std::int64_t start = 0);

}  // namespace rewrite::c
