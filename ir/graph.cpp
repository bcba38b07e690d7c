#include "ir/graph.hpp"

#include <algorithm>

#include "ir/op_table.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

const OpDef& input_op() {
  static const OpDef& op = builtin_op("input");
  return op;
}

const OpDef& constant_op() {
  static const OpDef& op = builtin_op("const");
  return op;
}

}  // namespace

std::string to_string(const Origin& origin) {
  std::string text = origin.op;
  if (!origin.module.empty()) text += " in " + origin.module;
  if (!origin.line.empty()) text += " (" + origin.line + ")";
  return text;
}

Graph::Graph() : origins_(std::make_shared<std::deque<Origin>>()) {}

Graph Graph::related_to(const Graph& other) {
  Graph graph;
  graph.origins_ = other.origins_;
  return graph;
}

ValueId Graph::add_input(std::string name, Type type, Tensor state) {
  const ValueId value = result(append(input_op(), intern({}), {}, {&type, 1}));
  inputs_.push_back({std::move(name), value, std::move(state)});
  return value;
}

ValueId Graph::add_constant(Tensor tensor) {
  const Type type = tensor.type();
  const ValueId value = result(append(constant_op(), intern({}), {}, {&type, 1}));
  constants_.emplace(value.index, std::move(tensor));
  return value;
}

void Graph::add_output(ValueId value, std::optional<std::size_t> updates) {
  static const OpDef& output_op = builtin_op("output");
  outputs_.push_back({add(output_op, {value}), updates});
}

NodeId Graph::add(const OpDef& op, std::vector<Attr> arguments) {
  const std::vector<ValueId> operands = separate_operands(op, arguments);
  const std::vector<Type> types = infer(op, arguments, operands);
  return append(op, intern(arguments), operands, types);
}

NodeId Graph::add(const OpDef& op, std::vector<Attr> arguments, std::span<const Type> results) {
  const std::vector<ValueId> operands = separate_operands(op, arguments);
  return append(op, intern(arguments), operands, results);
}

NodeId Graph::add_copy(const Graph& from, NodeId node, std::span<const ValueId> operands) {
  const Node original = from.nodes_[node.index];
  const std::vector<ValueId> stable(operands.begin(), operands.end());
  const std::uint32_t arguments = &from == this ? original.arguments : intern(from.stored_arguments(node));
  const NodeId copy = append(*original.op, arguments, stable, from.result_types(node));
  if (original.op == &constant_op()) constants_.emplace(result(copy).index, Tensor(*from.constant(from.result(node))));
  nodes_.back().origin = from.origins_ == origins_ ? original.origin : current_origin_;
  nodes_.back().rule = original.rule;
  return copy;
}

/// Checks the arguments, and turns them into their stored form.
std::vector<ValueId> Graph::separate_operands(const OpDef& op, std::vector<Attr>& arguments) const {
  if (arguments.size() > op.params.size()) throw error("too many arguments for `{}`", op.name);
  std::vector<ValueId> operands;
  const auto take = [&](ValueId value) {
    if (value.index >= values_.size() || !is_live(producer(value)))
      throw error("`{}` is given a tensor that doesn't exist", op.name);
    operands.push_back(value);
    return ValueId{static_cast<std::uint32_t>(operands.size() - 1)};
  };
  for (std::size_t i = 0; i < op.params.size(); ++i) {
    const Param& param = op.params[i];
    if (i == arguments.size()) {
      if (!param.default_value) throw error("`{}` needs an argument for `{}`", op.name, param.name);
      arguments.push_back(*param.default_value);
    } else if (!conforms(arguments[i], param.type)) {
      std::optional<Attr> fitted = converted(arguments[i], param.type);
      if (!fitted) {
        throw error("`{}` of `{}` must be {}, but is {}", param.name, op.name, to_string(param.type),
                    arguments[i].is_value() ? "a tensor" : to_string(arguments[i]));
      }
      arguments[i] = std::move(*fitted);
    }
    if (arguments[i].holds_values()) arguments[i] = arguments[i].map_values(take);
  }
  return operands;
}

std::vector<Type> Graph::infer(const OpDef& op, const std::vector<Attr>& stored,
                               const std::vector<ValueId>& operands) const {
  if (op.infer != nullptr) {
    std::vector<Type> types(operands.size());
    std::transform(operands.begin(), operands.end(), types.begin(), [&](ValueId value) { return type(value); });
    try {
      return op.infer(Call{op, stored, types});
    } catch (const Error& failure) {
      throw error("{}: {}", op.name, failure.message());
    }
  }
  if (!op.expand) throw error("`{}` has no definition, so its result types must be stated", op.name);

  // The types are those of its definition, built aside. Constants go along because a definition may read them.
  Graph scratch;
  std::vector<Attr> arguments;
  arguments.reserve(stored.size());
  for (const Attr& argument : stored) {
    arguments.push_back(argument.map_values([&](ValueId position) {
      const ValueId value = operands[position.index];
      const Tensor* known = constant(value);
      return known != nullptr ? scratch.add_constant(*known) : scratch.add_input({}, type(value));
    }));
  }
  std::vector<Type> types;
  for (const ValueId value : op.expand(scratch, arguments, false)) types.push_back(scratch.type(value));
  return types;
}

std::uint32_t Graph::intern(const std::vector<Attr>& stored) {
  std::size_t hash = stored.size();
  for (const Attr& argument : stored) hash = hash_combine(hash + 1, argument.hash());
  for (auto [entry, end] = argument_lists_by_hash_.equal_range(hash); entry != end; ++entry) {
    if (argument_lists_[entry->second] == stored) return entry->second;
  }
  argument_lists_.push_back(stored);
  return argument_lists_by_hash_.emplace(hash, argument_lists_.size() - 1)->second;
}

NodeId Graph::append(const OpDef& op, std::uint32_t arguments, std::span<const ValueId> operands,
                     std::span<const Type> results) {
  if (std::max({nodes_.size() + 1, values_.size() + results.size(), uses_.size() + operands.size()}) >= kNoUse) {
    throw error("the graph is past the limit of 2^32 nodes, values or uses");
  }
  const NodeId node = next_node();
  nodes_.push_back({&op, current_rule_, current_origin_, arguments, static_cast<std::uint32_t>(operands_.size()),
                    static_cast<std::uint32_t>(operands.size()), static_cast<std::uint32_t>(values_.size()),
                    static_cast<std::uint32_t>(results.size())});
  for (const Type type : results) values_.push_back({type, node, kNoUse});
  for (const ValueId operand : operands) {
    operands_.push_back(operand);
    uses_.push_back({node, kNoUse, kNoUse});
    link(static_cast<std::uint32_t>(uses_.size() - 1));
  }
  ++live_nodes_;
  return node;
}

void Graph::link(std::uint32_t use) {
  std::uint32_t& first = values_[operands_[use].index].first_use;
  uses_[use].previous = kNoUse;
  uses_[use].next = first;
  if (first != kNoUse) uses_[first].previous = use;
  first = use;
}

void Graph::unlink(std::uint32_t use) {
  const Use& links = uses_[use];
  (links.previous == kNoUse ? values_[operands_[use].index].first_use : uses_[links.previous].next) = links.next;
  if (links.next != kNoUse) uses_[links.next].previous = links.previous;
}

void Graph::set_provenance(OriginId origin, Symbol rule) {
  current_origin_ = origin;
  current_rule_ = rule;
}

OriginId Graph::add_origin(Origin origin) {
  origins_->push_back(std::move(origin));
  return {static_cast<std::uint32_t>(origins_->size() - 1)};
}

void Graph::set_operand(NodeId node, std::size_t position, ValueId value) {
  const std::uint32_t use = nodes_[node.index].first_operand + static_cast<std::uint32_t>(position);
  unlink(use);
  operands_[use] = value;
  link(use);
}

void Graph::replace_uses(ValueId value, ValueId replacement) {
  while (value != replacement && is_used(value)) {
    const std::uint32_t use = values_[value.index].first_use;
    unlink(use);
    operands_[use] = replacement;
    link(use);
  }
}

void Graph::erase(NodeId node) {
  Node& erased = nodes_[node.index];
  for (std::uint32_t i = 0; i < erased.operand_count; ++i) unlink(erased.first_operand + i);
  if (erased.op == &constant_op()) constants_.erase(erased.first_result);
  erased.op = nullptr;
  --live_nodes_;
}

void Graph::erase_if_unused(NodeId node, std::vector<NodeId>* survivors) {
  const auto is_dead = [&](NodeId each) { return !is_used(each) && !op(each).has(Trait::Pinned); };
  if (!is_live(node) || !is_dead(node)) return;
  thread_local std::vector<NodeId> pending;
  pending.assign(1, node);
  while (!pending.empty()) {
    const NodeId next = pending.back();
    pending.pop_back();
    if (!is_live(next)) continue;
    if (is_dead(next)) {
      erase(next);
      for (const ValueId operand : operands(next)) pending.push_back(producer(operand));
    } else if (survivors != nullptr) {
      survivors->push_back(next);
    }
  }
}

void Graph::erase_unused(NodeId first) {
  for (std::uint32_t index = next_node().index; index-- > first.index;) erase_if_unused({index});
}

std::vector<ValueId> Graph::results(NodeId node) const {
  std::vector<ValueId> values(result_count(node));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = result(node, i);
  return values;
}

std::vector<Type> Graph::result_types(NodeId node) const {
  std::vector<Type> types(result_count(node));
  for (std::size_t i = 0; i < types.size(); ++i) types[i] = type(result(node, i));
  return types;
}

std::vector<Type> Graph::operand_types(NodeId node) const {
  std::vector<Type> types;
  types.reserve(operands(node).size());
  for (const ValueId operand : operands(node)) types.push_back(type(operand));
  return types;
}

Attr Graph::argument(NodeId node, std::size_t param) const {
  return stored_arguments(node)[param].map_values([&](ValueId position) { return operands(node)[position.index]; });
}

Attr Graph::argument(NodeId node, std::string_view param) const {
  return argument(node, op(node).find_param(param).value());
}

std::vector<Attr> Graph::arguments(NodeId node) const {
  std::vector<Attr> all(op(node).params.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = argument(node, i);
  return all;
}

const Origin* Graph::origin(NodeId node) const { return origin_id(node) ? &origin(origin_id(node)) : nullptr; }

const Tensor* Graph::constant(ValueId value) const {
  return &op(producer(value)) == &constant_op() ? &constants_.at(value.index) : nullptr;
}

bool Graph::is_input(ValueId value) const { return &op(producer(value)) == &input_op(); }

bool Graph::is_used(NodeId node) const {
  for (std::size_t i = 0; i < result_count(node); ++i) {
    if (is_used(result(node, i))) return true;
  }
  return false;
}

bool Graph::has_one_use(ValueId value) const {
  return is_used(value) && uses_[values_[value.index].first_use].next == kNoUse;
}

std::vector<NodeId> Graph::users(ValueId value) const {
  std::vector<NodeId> found;
  for_each_user(value, [&](NodeId user) { found.push_back(user); });
  return found;
}

}  // namespace rewrite
