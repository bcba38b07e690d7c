#include "passes/layout.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/fold.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/support/components.hpp"
#include "passes/axis_order.hpp"

namespace rewrite {
namespace {

/// A region that was changed can make a neighbour worth changing.
constexpr int kSweeps = 2;
/// Costs are in bytes moved. These break ties: against transpositions that only rename axes, and for keeping an
/// activation next to the op before it, with which it can fuse.
constexpr std::int64_t kRenamingCost = 1;
constexpr std::int64_t kSeparationCost = 2;

bool is_identity(const Shape& order) { return std::ranges::is_sorted(order); }

std::int64_t cost_of(Type type, const Shape& order) {
  if (is_identity(order)) return 0;
  return keeps_element_order(type.shape(), order) ? kRenamingCost : transposition_cost(type);
}

class LayoutChooser {
 public:
  LayoutChooser(Graph& graph, const Target& target, const MayStand& may_stand)
      : graph_(graph), target_(target), transposition_(target.transposition()), may_stand_(may_stand) {}

  bool sweep(bool joins_siblings) {
    bool changed = false;
    for (const std::vector<NodeId>& region : find_regions(joins_siblings)) {
      for (const NodeId node : region) region_of_[node] = region.front();
      region_ = region.front();
      changed = improve(region) || changed;
    }
    return changed;
  }

 private:
  /// The operands that are laid out like the result. A table is not, and a scalar has no layout.
  [[nodiscard]] std::vector<ValueId> laid_out_operands(NodeId node) const {
    std::vector<ValueId> operands;
    for (const auto& [i, param] : ranges::views::enumerate(graph_.op(node).params)) {
      if (param.layout == LayoutRole::Table || !graph_.stored_arguments(node)[i].holds_values()) continue;
      for (const ValueId value : graph_.argument(node, i).values()) {
        if (graph_.type(value).rank() > 0) operands.push_back(value);
      }
    }
    return operands;
  }

  [[nodiscard]] int rank_of(NodeId node) const { return graph_.type(graph_.result(node)).rank(); }

  bool works_in_any_order(NodeId node) {
    if (graph_.result_count(node) != 1 || rank_of(node) < 2) return false;
    // TOSA can only convert unsigned codes.
    const auto is_unsigned = [](Type type) { return type.dtype() == DType::U8; };
    if (target_.vocabulary == TargetVocabulary::Tosa && (std::ranges::any_of(graph_.operand_types(node), is_unsigned) ||
                                                         is_unsigned(graph_.result_types(node).front())))
      return false;
    const auto [known, is_new] = follows_a_rotation_.try_emplace(&graph_.prototype(node));
    if (is_new) {
      Shape rotation = counting(rank_of(node));
      std::ranges::rotate(rotation, rotation.begin() + 1);
      known->second = works_in_order(graph_, node, rotation);
    }
    return known->second && std::ranges::all_of(laid_out_operands(node), [&](ValueId value) {
             const Type type = graph_.type(value);
             const bool may_gain_axes = is_constant(graph_, value) || target_.speaks(view_);
             // Sums of 48 bits can only be narrowed, never moved.
             return (type.rank() == rank_of(node) || (type.rank() < rank_of(node) && may_gain_axes)) &&
                    type.dtype() != DType::I48;
           });
  }

  /// Each in topological order. Siblings, which read the same value, can share one transposition of it.
  [[nodiscard]] std::vector<std::vector<NodeId>> find_regions(bool joins_siblings) {
    std::vector<NodeId> members;
    std::vector<Edge> edges;
    IdMap<NodeId, std::optional<std::size_t>> positions;
    IdMap<ValueId, std::optional<std::size_t>> last_readers;
    for (const NodeId node : topological_order(graph_)) {
      if (!works_in_any_order(node)) continue;
      for (const ValueId operand : laid_out_operands(node)) {
        if (graph_.type(operand).rank() < rank_of(node)) continue;
        if (const auto from = positions.get(graph_.producer(operand))) edges.emplace_back(*from, members.size());
        if (!joins_siblings || is_constant(graph_, operand)) continue;
        if (const auto sibling = std::exchange(last_readers[operand], members.size()))
          edges.emplace_back(*sibling, members.size());
      }
      positions[node] = members.size();
      members.push_back(node);
    }
    std::vector<std::vector<NodeId>> regions;
    const std::vector<std::size_t> components = connected_components(members.size(), edges);
    for (const auto& [member, component] : ranges::views::zip(members, components)) {
      regions.resize(std::max(regions.size(), component + 1));
      regions[component].push_back(member);
    }
    return regions;
  }

  [[nodiscard]] bool is_inside(NodeId node) const { return region_of_.get(node) == region_; }
  [[nodiscard]] bool is_transposition(NodeId node) const { return &graph_.op(node) == &transposition_; }
  [[nodiscard]] Shape order_of(NodeId node) const { return graph_.argument(node, 1).integers(); }

  [[nodiscard]] std::vector<NodeId> users_outside(ValueId value) const {
    std::vector<NodeId> users = graph_.users(value);
    std::erase_if(users, [&](NodeId user) { return is_inside(user); });
    return users;
  }

  [[nodiscard]] std::int64_t entry_cost(ValueId value, const Shape& order) const {
    const NodeId producer = graph_.producer(value);
    const Type type = broadcast_to_rank(graph_.type(value), static_cast<int>(order.size()));
    if (!is_transposition(producer) || type != graph_.type(value)) return cost_of(type, order);
    // One that others read stays anyway.
    if (is_identity(order) && graph_.any_user(value, [&](NodeId user) { return !is_inside(user); })) return 0;
    const ValueId source = graph_.operands(producer).front();
    const std::int64_t cost = cost_of(graph_.type(source), permuted(order_of(producer), order));
    return cost + (cost > 0 && !graph_.is_input(source) ? kSeparationCost : 0);
  }

  [[nodiscard]] std::int64_t exit_cost(ValueId value, const Shape& order) const {
    const Type reordered = graph_.type(value).with_shape(permuted(graph_.type(value).shape(), order));
    const Shape back = inverse_permutation(order);
    std::set<Shape> wanted;
    for (const NodeId user : users_outside(value))
      wanted.insert(is_transposition(user) ? permuted(back, order_of(user)) : back);
    std::int64_t cost = 0;
    for (const Shape& each : wanted) cost += cost_of(reordered, each);
    return cost;
  }

  /// For a reduction that costs extra as it is: the order that moves its axis to the end, or away from there.
  [[nodiscard]] std::optional<Shape> order_that_suits(NodeId node) const {
    if (!target_.costs.contains(&graph_.op(node)) || !graph_.op(node).find_param("axis")) return std::nullopt;
    if (graph_.type(graph_.result(node)).size() >= graph_.type(graph_.operands(node).front()).size())
      return std::nullopt;
    Shape order = counting(graph_.type(graph_.result(node)).rank());
    if (target_.layout_cost(graph_, node, order) == 0) return std::nullopt;
    const auto moved = order.begin() + std::min(graph_.argument(node, "axis").integer(), std::ssize(order) - 2);
    std::rotate(moved, moved + 1, order.end());
    return order;
  }

  bool improve(const std::vector<NodeId>& region) {
    std::set<ValueId> entries;
    std::set<Shape> candidates;
    for (const NodeId node : region) {
      for (const ValueId operand : laid_out_operands(node)) {
        const NodeId producer = graph_.producer(operand);
        if (!is_inside(producer) && !is_constant(graph_, operand)) entries.insert(operand);
        if (is_transposition(producer) && rank_of(producer) == rank_of(node))
          candidates.insert(inverse_permutation(order_of(producer)));
      }
      for (const NodeId user : users_outside(graph_.result(node))) {
        if (is_transposition(user)) candidates.insert(order_of(user));
      }
      if (const std::optional<Shape> order = order_that_suits(node)) candidates.insert(*order);
    }
    if (candidates.empty()) return false;

    const auto cost_in = [&](const Shape& order) {
      std::int64_t cost = 0;
      for (const ValueId entry : entries) cost += entry_cost(entry, order);
      for (const NodeId node : region)
        cost += exit_cost(graph_.result(node), order) + target_.layout_cost(graph_, node, order);
      return cost;
    };
    const Shape unchanged = counting(std::ssize(*candidates.begin()));
    std::pair<std::int64_t, Shape> best{cost_in(unchanged), unchanged};
    for (const Shape& order : candidates) best = std::min(best, {cost_in(order), order});
    return !is_identity(best.second) && reorder(region, best.second);
  }

  /// Merges with a transposition before it, and folds a constant.
  ValueId transposed(ValueId value, Shape order) {
    if (const NodeId producer = graph_.producer(value); is_transposition(producer)) {
      order = permuted(order_of(producer), order);
      value = graph_.operands(producer).front();
    }
    return is_identity(order) ? value : folded(transposition_, value, order);
  }

  ValueId folded(const OpDef& op, ValueId value, const Shape& argument) {
    const NodeId node = graph_.add(op, {value, argument});
    const std::optional<std::vector<ValueId>> constants = try_fold(graph_, node);
    if (!constants) return graph_.result(node);
    graph_.erase(node);
    return constants->front();
  }

  /// An operand of a region. One that is broadcast first gets the axes that it lacks.
  ValueId brought_in(ValueId value, const Shape& order) {
    const Type type = broadcast_to_rank(graph_.type(value), static_cast<int>(order.size()));
    if (type == graph_.type(value)) return transposed(value, order);
    if (keeps_element_order(type.shape(), order)) return folded(view_, value, permuted(type.shape(), order));
    return transposed(folded(view_, value, type.shape()), order);
  }

  /// Builds the region anew beside the old one, and switches over if the target takes it all.
  bool reorder(const std::vector<NodeId>& region, const Shape& order) {
    if (!std::ranges::all_of(region, [&](NodeId node) { return works_in_order(graph_, node, order); })) return false;
    const NodeId first_new = graph_.next_node();
    std::unordered_map<std::uint32_t, ValueId> twins;
    const auto twin_of = [&](ValueId value) {
      if (graph_.type(value).rank() == 0) return value;
      if (!twins.contains(value.index)) twins[value.index] = brought_in(value, order);
      return twins[value.index];
    };
    for (const NodeId node : region) {
      graph_.set_provenance(graph_.origin_id(node), graph_.rule(node));
      twins[graph_.result(node).index] =
          graph_.apply(graph_.op(node), arguments_in_order(graph_, node, order, twin_of));
    }
    const Shape back = inverse_permutation(order);
    std::vector<std::pair<ValueId, ValueId>> replacements;
    for (const NodeId node : region) {
      const ValueId old = graph_.result(node);
      graph_.set_provenance(graph_.origin_id(node), graph_.rule(node));
      bool is_read_as_it_is = false;
      for (const NodeId user : users_outside(old)) {
        if (is_transposition(user)) {
          replacements.emplace_back(graph_.result(user), transposed(twins[old.index], permuted(back, order_of(user))));
        }
        is_read_as_it_is = is_read_as_it_is || !is_transposition(user);
      }
      if (is_read_as_it_is) replacements.emplace_back(old, transposed(twins[old.index], back));
    }

    std::vector<NodeId> added;
    for (NodeId node = first_new; node < graph_.next_node(); ++node.index) {
      if (graph_.is_live(node)) added.push_back(node);
    }
    const bool accepted = may_stand_(added);
    if (accepted) {
      for (const auto& [old, replacement] : replacements) graph_.replace_uses(old, replacement);
      for (const auto& replacement : replacements) graph_.erase_if_unused(graph_.producer(replacement.first));
    }
    graph_.erase_unused(first_new);
    return accepted;
  }

  Graph& graph_;
  const Target& target_;
  const OpDef& transposition_;
  const OpDef& view_ = builtin_op("view");
  const MayStand& may_stand_;
  std::unordered_map<const Prototype*, bool> follows_a_rotation_;  ///< which stands for any order, until one is chosen
  IdMap<NodeId, NodeId> region_of_;                                ///< a region goes by its first node
  NodeId region_;
};

}  // namespace

void choose_layout(Graph& graph, const Target& target, const MayStand& may_stand) {
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    if (!LayoutChooser(graph, target, may_stand).sweep(false)) break;
  }
  LayoutChooser(graph, target, may_stand).sweep(true);
  graph.set_provenance({});
}

}  // namespace rewrite
