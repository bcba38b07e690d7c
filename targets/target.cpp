#include "targets/target.hpp"

#include <algorithm>

#include "ir/op_table.hpp"
#include "patterns/engine/interpreter.hpp"

namespace rewrite {

void Target::add_limit(Limit limit) {
  limits_by_op_[limit.op].push_back(limits_.size());
  limits_.push_back(std::move(limit));
  types_within_limits_.clear();
  prototypes_within_limits_ = {};
}

bool Target::speaks(const OpDef& op) const {
  static const OpDef& constant = builtin_op("const");
  static const OpDef& view = builtin_op("view");
  if (&op == &constant || accepted.contains(&op)) return true;
  // On the host a view needs no kernel: it is another name for the same memory.
  return vocabulary == TargetVocabulary::Host
             ? &op == &view
             : vocabulary == TargetVocabulary::Tosa && op.vocabulary == Vocabulary::Tosa;
}

std::int64_t Target::bytes_by(const Function& function, Graph& graph, NodeId node,
                              const std::optional<Shape>& order) const {
  std::vector<Attr> arguments = graph.arguments(node);
  arguments.push_back(Builder::as_results(graph.op(node), graph.results(node)));
  if (order) arguments.emplace_back(*order);
  const NodeId first_new = graph.next_node();
  std::int64_t bytes = 0;
  try {
    bytes = Interpreter({graph, capabilities}).call(function, arguments).integer();
  } catch (const MissSignal&) {
    bytes = 0;
  } catch (const Error& failure) {
    throw failure.at(function.span);
  }
  graph.erase_unused(first_new);
  return bytes;
}

std::int64_t Target::layout_cost(Graph& graph, NodeId node, const Shape& order) const {
  // Small enough that the costs of any graph can be added up.
  constexpr std::int64_t kHighestCost = std::int64_t{1} << 32;
  const auto found = costs.find(&graph.op(node));
  return found == costs.end() ? 0
                              : std::clamp<std::int64_t>(bytes_by(*found->second, graph, node, order), 0, kHighestCost);
}

std::int64_t Target::temporary_bytes(Graph& graph, NodeId node) const {
  constexpr std::int64_t kMostBytes = std::int64_t{1} << 56;
  const auto found = temporaries.find(&graph.op(node));
  return found == temporaries.end()
             ? 0
             : std::clamp<std::int64_t>(bytes_by(*found->second, graph, node, {}), 0, kMostBytes);
}

const OpDef& Target::transposition() const {
  static const OpDef& transpose = builtin_op("tosa.transpose");
  static const OpDef& permute = builtin_op("permute");
  return vocabulary == TargetVocabulary::Tosa ? transpose : permute;
}

std::string Target::text_setting(std::string_view setting) const {
  const auto found = capabilities.settings.find(setting);
  return found == capabilities.settings.end() || found->second.kind() != Attr::Kind::String
             ? ""
             : std::string(found->second.string());
}

std::optional<Rejection> Target::check_one(const Limit& limit, Graph& graph, const std::vector<Attr>& arguments,
                                           bool& is_local) const {
  const NodeId first_new = graph.next_node();
  bool holds = false;
  Interpreter interpreter({graph, capabilities});
  try {
    holds = interpreter.call(*limit.condition, arguments).boolean();
  } catch (const MissSignal&) {
    holds = false;
  } catch (const Error& failure) {
    throw failure.at(limit.condition->result.span);
  }
  graph.erase_unused(first_new);
  is_local = is_local && interpreter.stayed_local();
  if (holds) return std::nullopt;
  const std::string values = describe_variables(graph, limit.condition->result, arguments);
  return Rejection{Rejection::Cause::Limit,
                   values.empty() ? limit.reason : fmt::format("{} ({})", limit.reason, values), limit.span};
}

std::optional<Rejection> Target::check_type(Graph& graph, Type type, bool soft) const {
  const auto found = limits_by_op_.find(nullptr);
  if (found == limits_by_op_.end() || (!soft && types_within_limits_.contains(&type.shape()))) return std::nullopt;
  bool is_local = true;
  for (const std::size_t index : found->second) {
    if (limits_[index].soft != soft) continue;
    if (auto broken =
            check_one(limits_[index], graph, {type.dtype(), type.shape_list(), type.rank(), type.size()}, is_local))
      return broken;
  }
  if (!soft) types_within_limits_.insert(&type.shape());
  return std::nullopt;
}

std::optional<Rejection> Target::check(Graph& graph, NodeId node, bool soft) const {
  const Prototype& prototype = graph.prototype(node);
  std::uint64_t& known = prototypes_within_limits_[prototype.serial % prototypes_within_limits_.size()];
  if (!soft && known == prototype.serial) return std::nullopt;
  for (const std::vector<Type>* types : {&prototype.operand_types, &prototype.result_types}) {
    for (const Type type : *types) {
      std::optional<Rejection> broken = check_type(graph, type, soft);
      if (broken && !holds(graph, type.dtype())) broken->dtype = type.dtype();
      if (broken) return broken;
    }
  }
  bool is_local = true;
  std::optional<Rejection> broken = check_op(graph, node, soft, is_local);
  if (!soft && !broken && is_local) known = prototype.serial;
  return broken;
}

std::optional<Rejection> Target::check_op(Graph& graph, NodeId node, bool soft, bool& is_local) const {
  const auto found = limits_by_op_.find(&graph.op(node));
  if (found == limits_by_op_.end()) return std::nullopt;
  std::vector<Attr> arguments = graph.arguments(node);
  arguments.push_back(Builder::as_results(graph.op(node), graph.results(node)));
  for (const std::size_t index : found->second) {
    if (limits_[index].soft != soft) continue;
    if (auto broken = check_one(limits_[index], graph, arguments, is_local)) return broken;
  }
  return std::nullopt;
}

}  // namespace rewrite
