// Writing one graph of an export, with the subgraphs in it.
#pragma once

#include "serialize/pt2/interface.hpp"
#include "serialize/pt2/json_text.hpp"
#include "serialize/pt2/names.hpp"

namespace rewrite::pt2 {

[[nodiscard]] std::string tensor_argument(std::string_view name);

class GraphWriter {
 public:
  GraphWriter(const Graph& graph, const Interface& interface) : graph_(graph), interface_(interface) {}

  [[nodiscard]] Names& taken() { return taken_; }
  /// Empty until it is defined, unless the caller sets it to a name that it has taken.
  [[nodiscard]] std::string& name_of(ValueId value) { return names_[value]; }
  /// Gives the JSON of its type.
  std::string define(ValueId value, const std::string& name, const Shape& strides = {}, bool requires_grad = false);
  /// The inputs and constants must be defined.
  void add_nodes();
  /// These are the JSON of arguments.
  [[nodiscard]] std::string text(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                                 bool returns_one_tensor = false) const;

 private:
  void add_node(NodeId node);
  void add_flow(NodeId node);
  std::string subgraph(const Graph& region, std::string_view role);
  [[nodiscard]] std::string metadata_of(NodeId node) const;

  const Graph& graph_;
  const Interface& interface_;
  Names taken_;
  IdMap<ValueId, std::string> names_;
  std::vector<std::string> nodes_;
  JsonMembers metas_;
};

}  // namespace rewrite::pt2
