#include "passes/delegate_graph.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/reverse.hpp>

#include "ir/copier.hpp"
#include "ir/order.hpp"
#include "passes/layout.hpp"
#include "passes/merge_duplicates.hpp"

namespace rewrite {
namespace {

/// Copies the fragments of a group into a graph of their own, with an output for each value that escapes.
class Extractor {
 public:
  Extractor(const Graph& original, const Placement& placement) : original_(original), placement_(placement) {
    out_.graph = Graph::related_to(original);
  }

  DelegateGraph extract(std::span<const NodeId> group, std::span<const NodeId> units) && {
    if (units.size() < group.size()) note_reads_of_others(group, units);
    for (const NodeId node : units) copy_unit(node);
    for (const ValueId value : escaping_values(units)) {
      out_.results.push_back({value, out_.graph.outputs().size()});
      out_.graph.add_output(copies_.at(value.index));
    }
    out_.graph.erase_unused();
    return std::move(out_);
  }

 private:
  void note_reads_of_others(std::span<const NodeId> group, std::span<const NodeId> units) {
    const std::set<NodeId> taken(units.begin(), units.end());
    for (const NodeId node : group) {
      if (!taken.contains(node))
        read_by_others_.insert(placement_.unit(node)->inputs.begin(), placement_.unit(node)->inputs.end());
    }
  }

  /// The model's outputs come last and in its order, which is all that the user of a lone delegate has to go by.
  [[nodiscard]] std::vector<ValueId> escaping_values(std::span<const NodeId> group) const {
    std::vector<ValueId> values;
    for (const NodeId node : group) {
      for (const ValueId value : original_.results(node)) {
        if (placement_.escapes(value) || read_by_others_.contains(value)) values.push_back(value);
      }
    }
    // Output nodes are made in the order of the outputs.
    const auto first_return = [&](ValueId value) {
      std::optional<NodeId> first;
      original_.for_each_user(value, [&](NodeId user) {
        if (placement_.is_output(user)) first = std::min(first.value_or(user), user);
      });
      return first;
    };
    std::unordered_map<std::uint32_t, std::optional<NodeId>> places;
    for (const ValueId value : values) places[value.index] = first_return(value);
    std::ranges::stable_sort(values, [&](ValueId a, ValueId b) { return places[a.index] < places[b.index]; });
    return values;
  }

  ValueId copy_of(ValueId value) {
    if (const auto found = copies_.find(value.index); found != copies_.end()) return found->second;
    const NodeId producer = original_.producer(value);
    if (original_.constant(value) != nullptr)
      return copies_[value.index] = out_.graph.result(out_.graph.add_copy(original_, producer, {}));
    if (placement_.is_copied(producer)) {
      copy_unit(producer);
      return copies_.at(value.index);
    }
    out_.arguments.push_back(value);
    return copies_[value.index] = out_.graph.add_input({}, original_.type(value));
  }

  void copy_unit(NodeId node) {
    const Fragment& fragment = placement_.unit(node)->fragment;
    for (const NodeId each : cone_since(original_, fragment.results, fragment.first)) {
      std::vector<ValueId> operands;
      for (const ValueId operand : original_.operands(each)) operands.push_back(copy_of(operand));
      const NodeId copy = out_.graph.add_copy(original_, each, operands);
      for (std::size_t i = 0; i < original_.result_count(each); ++i)
        copies_[original_.result(each, i).index] = out_.graph.result(copy, i);
    }
    for (const auto& [i, result] : ranges::views::enumerate(fragment.results)) {
      if (!result) continue;
      const ValueId copy = copy_of(result);
      copies_[original_.result(node, i).index] = copy;
    }
  }

  const Graph& original_;
  const Placement& placement_;
  DelegateGraph out_;
  std::set<ValueId> read_by_others_;
  std::unordered_map<std::uint32_t, ValueId> copies_;
};

/// Drops the inputs that are unused, and the outputs that are inputs or repeats.
DelegateGraph with_safe_edges(DelegateGraph loose) {
  const Graph& graph = loose.graph;
  DelegateGraph safe{Graph::related_to(graph), {}, std::move(loose.results)};
  IdMap<ValueId, ValueId> argument_of;
  GraphCopier copier(graph, safe.graph);
  // Inputs go in the model's order, and not in that of their first use.
  std::vector<std::size_t> order(graph.inputs().size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) { return loose.arguments[a] < loose.arguments[b]; });
  for (const std::size_t i : order) {
    const ValueId input = graph.inputs()[i].value;
    argument_of[input] = loose.arguments[i];
    if (!graph.any_user(input, [&](NodeId user) { return graph.result_count(user) > 0; })) continue;
    copier.map(input, safe.graph.add_input(fmt::format("input_{}", safe.arguments.size()), graph.type(input)));
    safe.arguments.push_back(loose.arguments[i]);
  }
  for (const NodeId node : topological_order(graph)) {
    if (!graph.op(node).has(Trait::Pinned)) copier.copy(node);
  }
  std::unordered_map<std::uint32_t, std::size_t> positions;
  for (DelegateGraph::Result& result : safe.results) {
    const ValueId value = graph.value_of(graph.outputs()[result.output]);
    result.passed_through = argument_of.get(value);
    if (result.passed_through) continue;
    const auto [entry, is_new] = positions.emplace(value.index, safe.graph.outputs().size());
    if (is_new) safe.graph.add_output(copier[value]);
    result.output = entry->second;
  }
  return safe;
}

/// An accelerator fuses a widening into the op that reads it only if there is no other reader.
void merge_all_but_widenings(Graph& graph) {
  merge_duplicates(graph, [&](NodeId node) {
    if (!graph.op(node).has(Trait::AnyLayout) || graph.operands(node).size() != 1) return false;
    const DType dtype = graph.type(graph.result(node)).dtype();
    const bool is_returned =
        graph.any_user(graph.result(node), [&](NodeId user) { return graph.result_count(user) == 0; });
    return !is_returned && is_integer(dtype) &&
           bit_width(dtype) > bit_width(graph.type(graph.operands(node).front()).dtype());
  });
}

Engine with_feature(Engine engine, std::string feature) {
  engine.capabilities.features.insert(std::move(feature));
  return engine;
}

}  // namespace

DelegateBuilder::DelegateBuilder(const Target& target, const Engine& engine, Lowerer& lowerer,
                                 const DelegateOptions& options)
    : target_(target),
      lowerer_(lowerer),
      options_(options),
      before_layout_(engine),
      after_layout_(with_feature(engine, "laid_out")),
      rules_before_layout_(engine.rules({Phase::Cleanup})),
      rules_after_layout_(after_layout_.rules({Phase::Cleanup})),
      tuning_rules_(after_layout_.rules({Phase::Cleanup, Phase::Tune})),
      workarounds_(after_layout_.rules({Phase::Workaround})) {}

std::variant<DelegateGraph, Rejection> DelegateBuilder::build(const Graph& original, const Placement& placement,
                                                              std::span<const NodeId> group,
                                                              std::span<const NodeId> units) {
  DelegateGraph extracted = Extractor(original, placement).extract(group, units);
  merged_at_ = {};
  merge_if_changed(extracted.graph);
  if (options_.last_phase >= Phase::Cleanup) optimize(extracted.graph);
  if (std::optional<Rejection> rejection = legalize(extracted.graph)) return std::move(*rejection);
  // These rules look at who reads what, so nothing may be merged or lowered after them.
  if (options_.last_phase >= Phase::Workaround) work_around(extracted.graph);
  return with_safe_edges(std::move(extracted));
}

void DelegateBuilder::optimize(Graph& graph) {
  clean_up(graph, rules_before_layout_, before_layout_);
  if (options_.early_cleanups) {
    for (const std::string& feature : options_.early_cleanups(graph, target_, before_layout_.capabilities)) {
      const Engine engine = with_feature(before_layout_, feature);
      clean_up(graph, engine.rules({Phase::Cleanup}), engine);
    }
  }
  choose_layout(graph, target_, [&](const std::vector<NodeId>& nodes) { return lowerer_.may_stand(graph, nodes); });
  clean_up(graph, rules_before_layout_, before_layout_);
  clean_up(graph, rules_after_layout_, after_layout_);
  // Only now do permutes and views become a chip's own ops for them, which its own rules may want to see.
  if (const NodeId unlowered = graph.next_node();
      target_.vocabulary == TargetVocabulary::Core && !legalize(graph) && graph.next_node() != unlowered) {
    clean_up(graph, rules_before_layout_, before_layout_);
    clean_up(graph, rules_after_layout_, after_layout_);
  }
  if (options_.last_phase >= Phase::Tune) clean_up(graph, tuning_rules_, after_layout_);
}

void DelegateBuilder::work_around(Graph& graph) {
  apply(graph, workarounds_, after_layout_);
  for (const auto& [feature, origins] : options_.repairs) {
    const Engine engine = with_feature(after_layout_, feature);
    apply(graph, engine.rules({Phase::Workaround}), engine, &origins);
  }
}

void DelegateBuilder::apply(Graph& graph, const RuleSet& rules, const Engine& engine, const std::set<OriginId>* only) {
  const auto accept = [&](const Rewrite& rewrite) {
    const OriginId place = graph.origin_id(rewrite.node);
    if (only != nullptr && !only->contains(place)) return false;
    return lowerer_.may_stand(graph, rewrite.added(graph)) &&
           (!options_.admits || options_.admits(rewrite.rule, place));
  };
  apply_rules(graph, rules, engine, {.accept = accept});
}

void DelegateBuilder::clean_up(Graph& graph, const RuleSet& rules, const Engine& engine) {
  apply(graph, rules, engine);
  merge_if_changed(graph);
}

void DelegateBuilder::merge_if_changed(Graph& graph) {
  // Every change adds or erases a node.
  const auto stamp = [&] { return std::pair(graph.next_node(), graph.live_nodes()); };
  if (stamp() == merged_at_) return;
  merge_all_but_widenings(graph);
  merged_at_ = stamp();
}

std::optional<Rejection> DelegateBuilder::legalize(Graph& graph) {
  const std::vector<NodeId> order = topological_order(graph);
  for (const NodeId node : order | ranges::views::reverse) {
    if (!graph.is_live(node) || graph.op(node).has(Trait::Pinned)) continue;
    if (std::optional<Rejection> rejection = lowerer_.lower_in_place(graph, node)) return rejection;
  }
  return std::nullopt;
}

}  // namespace rewrite
