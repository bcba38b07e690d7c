// Turns the nodes of an ONNX model into those of a graph.
#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include "ir/op_table.hpp"
#include "ir/regions.hpp"
#include "serialize/onnx/tensors.hpp"

namespace rewrite::onnx {

/// Of those that are read, so a function's count at each call, and a loop's each time that it is unrolled.
constexpr std::int64_t kMaxNodes = 1 << 20;
/// Of calls of functions, branches and loops together.
constexpr int kMaxDepth = 32;

using Values = std::vector<ValueId>;
using Attributes = std::map<std::string_view, Message>;

/// What holds throughout the model's graph, or throughout one call of a function.
struct Frame {
  std::map<std::string_view, std::int64_t> opsets;  ///< by domain
  Attributes attributes;                            ///< those of the call
  std::string module;                               ///< the name of the call
};

/// The tensors that a graph or a function has named so far.
struct Scope {
  Graph& graph;
  const Frame& frame;
  Scope* outer = nullptr;
  /// If `graph` is not that of the outer scope: the values of that for which it has got an input.
  Values* captured = nullptr;
  std::unordered_map<std::string_view, ValueId> values;
  std::unordered_map<std::string_view, Message> weights;
};

struct Node {
  std::string op;  ///< as `onnx.Conv`
  OriginId origin;
  std::int64_t opset;
  Values inputs;  ///< no id for one that is left out
  std::size_t outputs;
  Attributes attributes;
};

[[nodiscard]] std::map<std::string_view, std::int64_t> opsets_in(const std::vector<Message>& imports);

class Reader {
 public:
  Reader(const Bytes& file, const std::string& path, const OpTable& ops);

  /// Throws one error for all the ops of the graph that nothing defines.
  void require_known_ops(Message graph) const;
  /// Gives its outputs. `scope` has its inputs.
  [[nodiscard]] Values read_graph(Message graph, Scope& scope);

 private:
  [[nodiscard]] ValueId value_named(std::string_view name, Scope& scope);
  [[nodiscard]] const Message* function_for(Message node) const;
  void read_nodes(const std::vector<Message>& nodes, Scope& scope);
  [[nodiscard]] Values read_node(Message message, Scope& scope);
  [[nodiscard]] Values read_call(const Node& node, Message function, Scope& scope);

  // In control_flow.cpp.
  [[nodiscard]] Values read_inline(Message graph, const Values& arguments, Scope& scope);
  [[nodiscard]] Values read_region(Message graph, const Values& arguments, Closure& closure, Scope& scope);
  [[nodiscard]] Values read_if(const Node& node, Scope& scope);
  [[nodiscard]] Values read_loop(const Node& node, Scope& scope);
  [[nodiscard]] Values read_rolled_loop(const Node& node, Scope& scope);
  [[nodiscard]] std::optional<Values> read_unrolled_loop(const Node& node, Scope& scope);
  [[nodiscard]] Values read_scan(const Node& node, Scope& scope);

  std::string path_;
  const OpTable& ops_;
  TensorStore tensors_;
  /// By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Message> functions_;
  std::int64_t nodes_read_ = 0;
  int depth_ = 0;
};

}  // namespace rewrite::onnx
