// The dataflow graph: nodes with typed results, in flat stores, joined by use lists.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/attr.hpp"
#include "ir/facts.hpp"
#include "ir/ids.hpp"
#include "ir/op.hpp"
#include "ir/prototype.hpp"
#include "ir/support/store.hpp"
#include "ir/tensor.hpp"

namespace rewrite {

/// The op of the user's model that a node was made for.
struct Origin {
  std::string op;      ///< as `aten.conv2d`
  std::string name;    ///< the node's name in the export
  std::string module;  ///< as `features.3.conv`; empty for the root module
  std::string line;    ///< as `model.py:12`, or empty
};

/// As "aten.conv2d in features.3.conv (model.py:12)".
[[nodiscard]] std::string to_string(const Origin& origin);

struct Input {
  std::string name;
  ValueId value;
  /// Set for a buffer that the model updates: its contents before the first call. The caller doesn't pass it.
  Tensor state;
};

struct Output {
  NodeId node;  ///< an `output` node, whose operand is the value
  /// Set when the value is not returned, but becomes the new contents of this input.
  std::optional<std::size_t> updates;
};

/// Nodes have no order but that of their dependencies. Ids are never reused, so they tell the order of creation.
/// Spans that it returns are valid until a node is added.
class Graph {
 public:
  Graph();
  /// An empty graph that shares the origins of `other`, so that nodes copied from there keep theirs.
  [[nodiscard]] static Graph related_to(const Graph& other);

  ValueId add_input(std::string name, Type type, Tensor state = {});
  ValueId add_constant(Tensor tensor);
  void add_output(ValueId value, std::optional<std::size_t> updates = std::nullopt);
  /// Takes an argument for each parameter; trailing ones that have defaults may be left out. Checks them, infers the
  /// result types, and throws an `Error` if they are wrong.
  NodeId add(const OpDef& op, std::vector<Attr> arguments);
  /// The same, for a caller that has all the arguments at hand, and no more use for them.
  NodeId add_consuming(const OpDef& op, std::span<Attr> arguments);
  /// With the result types given; `verify` checks them.
  NodeId add(const OpDef& op, std::vector<Attr> arguments, std::span<const Type> results);
  /// As `add`, for an op with one result.
  ValueId apply(const OpDef& op, std::vector<Attr> arguments) { return result(add(op, std::move(arguments))); }
  /// Copies a node of this or a related graph, with its origin, onto other operands of the same types.
  NodeId add_copy(const Graph& from, NodeId node, std::span<const ValueId> operands);

  /// New nodes record this origin and rule.
  void set_provenance(OriginId origin, Symbol rule = {}) {
    current_origin_ = origin;
    current_rule_ = rule;
  }
  OriginId add_origin(Origin origin);
  void set_origin(NodeId node, OriginId origin) { nodes_[node.index].origin = origin; }

  void set_operand(NodeId node, std::size_t position, ValueId value);
  void replace_uses(ValueId value, ValueId replacement);
  /// Erases the node if nothing uses it and it is not pinned, and then those that only it used.
  /// Nodes that lose a use and stay are appended to `survivors`, if that is given.
  void erase_if_unused(NodeId node, std::vector<NodeId>* survivors = nullptr);
  /// The same for every node from `first` on.
  void erase_unused(NodeId first = NodeId{0}) {
    for (NodeId node = next_node(); node.index-- > first.index;) {
      if (is_live(node) && !is_used(node)) erase_if_unused(node);
    }
  }
  /// Erases a node whose results are unused even if it is pinned, and leaves its operands alone.
  void erase(NodeId node);

  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Output>& outputs() const { return outputs_; }
  [[nodiscard]] std::vector<Type> input_types() const;
  [[nodiscard]] std::vector<Type> output_types() const;
  [[nodiscard]] ValueId value_of(const Output& output) const { return operands(output.node).front(); }

  /// The id that the next node will get.
  [[nodiscard]] NodeId next_node() const { return {static_cast<std::uint32_t>(nodes_.size())}; }
  [[nodiscard]] std::size_t live_nodes() const { return live_nodes_; }
  [[nodiscard]] bool is_live(NodeId node) const { return nodes_[node.index].is_live; }

  /// Equal prototypes of one graph have the same address, which stays valid as long as the graph.
  [[nodiscard]] const Prototype& prototype(NodeId node) const { return *nodes_[node.index].prototype; }
  /// The name that version 0.1 had for it.
  [[nodiscard]] const Prototype& form(NodeId node) const { return prototype(node); }
  [[nodiscard]] const OpDef& op(NodeId node) const { return *prototype(node).op; }
  [[nodiscard]] std::span<const ValueId> operands(NodeId node) const {
    return {operands_.data() + nodes_[node.index].first_operand, prototype(node).operand_types.size()};
  }
  [[nodiscard]] std::size_t result_count(NodeId node) const { return prototype(node).result_types.size(); }
  [[nodiscard]] ValueId result(NodeId node, std::size_t position = 0) const {
    return {nodes_[node.index].first_result + static_cast<std::uint32_t>(position)};
  }
  [[nodiscard]] std::vector<ValueId> results(NodeId node) const;
  [[nodiscard]] const std::vector<Type>& result_types(NodeId node) const { return prototype(node).result_types; }
  [[nodiscard]] const std::vector<Type>& operand_types(NodeId node) const { return prototype(node).operand_types; }
  [[nodiscard]] Attr argument(NodeId node, std::size_t param) const {
    return stored_arguments(node)[param].map_values([&](ValueId position) { return operands(node)[position.index]; });
  }
  [[nodiscard]] Attr argument(NodeId node, std::string_view param) const;
  [[nodiscard]] std::vector<Attr> arguments(NodeId node) const;
  /// The arguments as a `Call` holds them, each tensor being its position among the operands.
  [[nodiscard]] const std::vector<Attr>& stored_arguments(NodeId node) const { return prototype(node).arguments; }

  [[nodiscard]] OriginId origin_id(NodeId node) const { return nodes_[node.index].origin; }
  /// Null if the node has none.
  [[nodiscard]] const Origin* origin(NodeId node) const;
  [[nodiscard]] const Origin& origin(OriginId id) const { return (*origins_)[id.index]; }
  /// The rule that made the node, if one did.
  [[nodiscard]] Symbol rule(NodeId node) const { return nodes_[node.index].rule; }

  [[nodiscard]] Type type(ValueId value) const { return values_[value.index].type; }
  [[nodiscard]] NodeId producer(ValueId value) const { return values_[value.index].producer; }
  [[nodiscard]] std::size_t result_position(ValueId value) const { return value.index - result(producer(value)).index; }
  /// Null unless a `const` node makes the value.
  [[nodiscard]] const Tensor* constant(ValueId value) const {
    return nodes_[producer(value).index].is_constant ? &constants_.find(value.index)->second : nullptr;
  }
  [[nodiscard]] bool is_input(ValueId value) const;
  [[nodiscard]] bool is_used(ValueId value) const { return values_[value.index].first_use != kNoUse; }
  [[nodiscard]] bool is_used(NodeId node) const {
    for (std::size_t i = 0; i < result_count(node); ++i) {
      if (is_used(result(node, i))) return true;
    }
    return false;
  }
  [[nodiscard]] bool has_one_use(ValueId value) const {
    return is_used(value) && uses_[values_[value.index].first_use].next == kNoUse;
  }
  /// Calls `visit(user)` for each use of the value, so twice for `add(x, x)`. `visit` must not change the graph.
  template <typename Visit>
  void for_each_user(ValueId value, const Visit& visit) const {
    for (std::uint32_t use = values_[value.index].first_use; use != kNoUse; use = uses_[use].next)
      visit(uses_[use].user);
  }
  template <typename Predicate>
  [[nodiscard]] bool any_user(ValueId value, const Predicate& holds) const {
    std::uint32_t use = values_[value.index].first_use;
    while (use != kNoUse && !holds(uses_[use].user)) use = uses_[use].next;
    return use != kNoUse;
  }
  [[nodiscard]] std::vector<NodeId> users(ValueId value) const;

  [[nodiscard]] Facts& facts() { return facts_; }

 private:
  static constexpr std::uint32_t kNoUse = UINT32_MAX;

  struct Node {
    const Prototype* prototype;
    Symbol rule;
    OriginId origin;
    std::uint32_t first_operand;
    std::uint32_t first_result;
    bool is_live;
    bool is_constant;
  };
  struct Value {
    Type type;
    NodeId producer;
    std::uint32_t first_use;
  };
  /// Parallel to `operands_`: the doubly linked list of the uses of that operand's value.
  struct Use {
    NodeId user;
    std::uint32_t previous;
    std::uint32_t next;
  };

  explicit Graph(std::shared_ptr<std::deque<Origin>> origins) : origins_(std::move(origins)) {}

  Call separate_operands(const OpDef& op, std::span<Attr> arguments);
  [[nodiscard]] std::vector<Type> infer(const Call& call, std::span<const ValueId> operands) const;
  NodeId append(const Prototype& prototype, std::span<const ValueId> operands);
  void redirect(std::uint32_t use, ValueId value);
  void link(std::uint32_t use);
  void unlink(std::uint32_t use);

  friend void verify(const Graph& graph);

  Store<Node> nodes_;
  Store<Value> values_;
  Store<ValueId> operands_;
  Store<Use> uses_;
  PrototypeTable prototypes_;
  /// The operands of the node that is being added, and their types; members only so that their memory is reused.
  std::vector<ValueId> new_operands_;
  std::vector<Type> new_operand_types_;
  std::unordered_map<std::uint32_t, Tensor> constants_;  ///< by value index
  std::shared_ptr<std::deque<Origin>> origins_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  Facts facts_;
  std::size_t live_nodes_ = 0;
  OriginId current_origin_;
  Symbol current_rule_;
};

/// Checks the use lists, that there is no cycle, and that each node has the types that its op infers.
void verify(const Graph& graph);

}  // namespace rewrite
