#include "ir/graph.hpp"

#include <algorithm>

#include "ir/op_table.hpp"
#include "ir/support/diagnostic.hpp"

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

void append_defaults(const OpDef& op, std::vector<Attr>& arguments) {
  while (arguments.size() < op.params.size()) {
    const std::optional<Attr>& fallback = op.params[arguments.size()].default_value;
    if (!fallback) return;
    arguments.push_back(*fallback);
  }
}

}  // namespace

std::string to_string(const Origin& origin) {
  std::string text = origin.op;
  if (!origin.module.empty()) text += " in " + origin.module;
  if (!origin.line.empty()) text += " (" + origin.line + ")";
  return text;
}

Graph::Graph() : origins_(std::make_shared<std::deque<Origin>>()) {}

Graph Graph::related_to(const Graph& other) { return Graph(other.origins_); }

ValueId Graph::add_input(std::string name, Type type, Tensor state) {
  const ValueId value = result(append(prototypes_.intern({input_op(), {}, {}}, {&type, 1}), {}));
  inputs_.push_back({std::move(name), value, std::move(state)});
  return value;
}

ValueId Graph::add_constant(Tensor tensor) {
  const Type type = tensor.type();
  const ValueId value = result(append(prototypes_.intern({constant_op(), {}, {}}, {&type, 1}), {}));
  nodes_.back().is_constant = true;
  constants_.emplace(value.index, std::move(tensor));
  return value;
}

void Graph::add_output(ValueId value, std::optional<std::size_t> updates) {
  static const OpDef& output_op = builtin_op("output");
  outputs_.push_back({add(output_op, {value}), updates});
}

NodeId Graph::add(const OpDef& op, std::vector<Attr> arguments) {
  append_defaults(op, arguments);
  return add_consuming(op, arguments);
}

NodeId Graph::add_consuming(const OpDef& op, std::span<Attr> arguments) {
  const Call call = separate_operands(op, arguments);
  // A definition may read the contents of a constant.
  const bool types_suffice = op.infer != nullptr || std::none_of(new_operands_.begin(), new_operands_.end(),
                                                                 [&](ValueId each) { return constant(each); });
  const Prototype* prototype = types_suffice ? prototypes_.inferred(call) : nullptr;
  if (prototype == nullptr) {
    prototype = &prototypes_.intern(call, infer(call, new_operands_));
    if (types_suffice) prototypes_.note_inferred(*prototype);
  }
  return append(*prototype, new_operands_);
}

NodeId Graph::add(const OpDef& op, std::vector<Attr> arguments, std::span<const Type> results) {
  append_defaults(op, arguments);
  const Prototype& prototype = prototypes_.intern(separate_operands(op, arguments), results);
  return append(prototype, new_operands_);
}

NodeId Graph::add_copy(const Graph& from, NodeId node, std::span<const ValueId> operands) {
  const Node original = from.nodes_[node.index];
  // `operands` may lie in the store that is about to grow.
  new_operands_.assign(operands.begin(), operands.end());
  new_operand_types_.clear();
  for (const ValueId operand : operands) new_operand_types_.push_back(type(operand));
  const Prototype& given = *original.prototype;
  const Prototype& prototype =
      new_operand_types_ == given.operand_types
          ? prototypes_.adopt(given)
          : prototypes_.intern({*given.op, given.arguments, new_operand_types_}, given.result_types);
  const NodeId copy = append(prototype, new_operands_);
  if (original.is_constant) constants_.emplace(result(copy).index, Tensor(*from.constant(from.result(node))));
  nodes_.back().is_constant = original.is_constant;
  nodes_.back().origin = from.origins_ == origins_ ? original.origin : current_origin_;
  nodes_.back().rule = original.rule;
  return copy;
}

/// Checks the arguments, turns them into their stored form, and leaves their tensors in `new_operands_`.
Call Graph::separate_operands(const OpDef& op, std::span<Attr> arguments) {
  if (arguments.size() > op.params.size()) throw error("too many arguments for `{}`", op.name);
  new_operands_.clear();
  new_operand_types_.clear();
  const auto take = [&](ValueId value) {
    if (value.index >= values_.size() || !is_live(producer(value)))
      throw error("`{}` is given a tensor that doesn't exist", op.name);
    new_operands_.push_back(value);
    new_operand_types_.push_back(type(value));
    return ValueId{static_cast<std::uint32_t>(new_operands_.size() - 1)};
  };
  for (std::size_t i = 0; i < op.params.size(); ++i) {
    const Param& param = op.params[i];
    if (i == arguments.size()) throw error("`{}` needs an argument for `{}`", op.name, param.name);
    if (!conforms(arguments[i], param.type)) {
      std::optional<Attr> fitted = converted(arguments[i], param.type);
      if (!fitted) {
        throw error("`{}` of `{}` must be {}, but is {}", param.name, op.name, to_string(param.type),
                    abridged(arguments[i]));
      }
      arguments[i] = std::move(*fitted);
    }
    if (arguments[i].holds_values()) arguments[i] = arguments[i].map_values(take);
  }
  return {op, arguments, new_operand_types_};
}

std::vector<Type> Graph::infer(const Call& call, std::span<const ValueId> operands) const {
  const OpDef& op = call.op;
  if (op.infer != nullptr) {
    try {
      return op.infer(call);
    } catch (const Error& failure) {
      throw error("{}: {}", op.name, failure.message());
    }
  }
  if (!op.expand) throw error("`{}` has no definition, so its result types must be stated", op.name);

  // The types are those of its definition, built aside. Constants go along because a definition may read them.
  Graph scratch = related_to(*this);
  std::vector<Attr> arguments;
  arguments.reserve(call.arguments.size());
  for (const Attr& argument : call.arguments) {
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

NodeId Graph::append(const Prototype& prototype, std::span<const ValueId> operands) {
  const std::vector<Type>& results = prototype.result_types;
  if (std::max({nodes_.size() + 1, values_.size() + results.size(), uses_.size() + operands.size()}) >= kNoUse) {
    throw error("the graph is past the limit of 2^32 nodes, values or uses");
  }
  const NodeId node = next_node();
  nodes_.push_back({&prototype, current_rule_, current_origin_, static_cast<std::uint32_t>(operands_.size()),
                    static_cast<std::uint32_t>(values_.size()), true, false});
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

OriginId Graph::add_origin(Origin origin) {
  origins_->push_back(std::move(origin));
  return {static_cast<std::uint32_t>(origins_->size() - 1)};
}

void Graph::redirect(std::uint32_t use, ValueId value) {
  if (facts_.watches(uses_[use].user)) facts_.forget_from(*this, uses_[use].user);
  if (type(value) != type(operands_[use])) {
    Node& user = nodes_[uses_[use].user.index];
    std::vector<Type> types = user.prototype->operand_types;
    types[use - user.first_operand] = type(value);
    user.prototype =
        &prototypes_.intern({*user.prototype->op, user.prototype->arguments, types}, user.prototype->result_types);
  }
  unlink(use);
  operands_[use] = value;
  link(use);
}

void Graph::set_operand(NodeId node, std::size_t position, ValueId value) {
  redirect(nodes_[node.index].first_operand + static_cast<std::uint32_t>(position), value);
}

void Graph::replace_uses(ValueId value, ValueId replacement) {
  while (value != replacement && is_used(value)) redirect(values_[value.index].first_use, replacement);
}

void Graph::erase(NodeId node) {
  Node& erased = nodes_[node.index];
  for (std::uint32_t i = 0; i < erased.prototype->operand_types.size(); ++i) unlink(erased.first_operand + i);
  if (std::exchange(erased.is_constant, false)) constants_.erase(erased.first_result);
  if (facts_.watches(node)) facts_.forget_erased(node);
  erased.is_live = false;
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

std::vector<Type> Graph::input_types() const {
  std::vector<Type> types(inputs_.size());
  std::ranges::transform(inputs_, types.begin(), [&](const Input& input) { return type(input.value); });
  return types;
}

std::vector<Type> Graph::output_types() const {
  std::vector<Type> types(outputs_.size());
  std::ranges::transform(outputs_, types.begin(), [&](const Output& output) { return type(value_of(output)); });
  return types;
}

std::vector<ValueId> Graph::results(NodeId node) const {
  std::vector<ValueId> values(result_count(node));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = result(node, i);
  return values;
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

bool Graph::is_input(ValueId value) const { return &op(producer(value)) == &input_op(); }

std::vector<NodeId> Graph::users(ValueId value) const {
  std::vector<NodeId> found;
  for_each_user(value, [&](NodeId user) { found.push_back(user); });
  return found;
}

}  // namespace rewrite
