#include "ir/regions.hpp"

#include <algorithm>

#include "ir/copier.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

int depth_of_regions(const Graph& graph) {
  int depth = 0;
  for (const NodeId node : nodes_with_regions(graph)) {
    for (const Graph* region : regions_of(graph, node)) depth = std::max(depth, 1 + depth_of_regions(*region));
  }
  return depth;
}

/// What several closures have captured, each value once.
class Captures {
 public:
  Captures(const Graph& outer, std::initializer_list<const Closure*> closures) : outer_(outer) {
    for (const Closure* closure : closures) {
      for (const ValueId value : closure->captured) {
        if (positions_.try_emplace(value.index, values_.size()).second) values_.push_back(value);
      }
    }
  }

  [[nodiscard]] const std::vector<ValueId>& values() const { return values_; }

  /// The closure as a region that takes all of them.
  [[nodiscard]] Attr region_for(const Closure& closure) const {
    if (closure.captured == values_) return as_region(closure.graph);
    const std::vector<Input>& inputs = closure.graph.inputs();
    Graph region = Graph::related_to(closure.graph);
    std::vector<ValueId> arguments;
    for (std::size_t i = 0; i + closure.captured.size() < inputs.size(); ++i)
      arguments.push_back(region.add_input(inputs[i].name, closure.graph.type(inputs[i].value)));
    const std::size_t own = arguments.size();
    for (const ValueId value : values_)
      region.add_input(fmt::format("x{}", region.inputs().size()), outer_.type(value));
    for (const ValueId value : closure.captured)
      arguments.push_back(region.inputs()[own + positions_.at(value.index)].value);
    for (const ValueId result : inline_graph(region, closure.graph, arguments)) region.add_output(result);
    return as_region(std::move(region));
  }

 private:
  const Graph& outer_;
  std::vector<ValueId> values_;
  std::unordered_map<std::uint32_t, std::size_t> positions_;
};

}  // namespace

Attr as_region(Graph graph) {
  if (std::ranges::any_of(graph.inputs(), [](const Input& input) { return bool(input.state); }) ||
      std::ranges::any_of(graph.outputs(), [](const Output& output) { return output.updates.has_value(); }))
    throw error("a branch or the body of a loop can't have state, nor write to its inputs");
  if (depth_of_regions(graph) >= kMaxRegionDepth)
    throw error("control flow nests deeper than the limit of {}", kMaxRegionDepth);
  return Attr(std::make_shared<const Graph>(std::move(graph)));
}

NodeId add_cond(Graph& graph, ValueId predicate, const Closure& then, const Closure& otherwise) {
  const Captures fixed(graph, {&then, &otherwise});
  return graph.add(builtin_op("flow.cond"),
                   {predicate, fixed.region_for(then), fixed.region_for(otherwise), fixed.values()});
}

NodeId add_while(Graph& graph, const Closure& test, const Closure& body, const std::vector<ValueId>& carried) {
  const Captures fixed(graph, {&test, &body});
  return graph.add(builtin_op("flow.while"), {fixed.region_for(test), fixed.region_for(body), carried, fixed.values()});
}

NodeId add_scan(Graph& graph, const Closure& body, const std::vector<ValueId>& carried,
                const std::vector<ValueId>& scanned) {
  const Captures fixed(graph, {&body});
  return graph.add(builtin_op("flow.scan"), {fixed.region_for(body), carried, scanned, fixed.values()});
}

std::vector<ValueId> inline_graph(Graph& into, const Graph& callee, std::span<const ValueId> arguments) {
  std::vector<Type> given;
  for (const ValueId argument : arguments) given.push_back(into.type(argument));
  if (given != callee.input_types())
    throw error("a graph that takes {} is given {}", to_string(callee.input_types()), to_string(given));
  GraphCopier copier(callee, into);
  for (std::size_t i = 0; i < arguments.size(); ++i) copier.map(callee.inputs()[i].value, arguments[i]);
  for (const NodeId node : topological_order(callee)) {
    if (!callee.op(node).has(Trait::Structural) || !callee.op(node).has(Trait::Pinned)) copier.copy(node);
  }
  std::vector<ValueId> results;
  for (const Output& output : callee.outputs()) results.push_back(copier[callee.value_of(output)]);
  return results;
}

std::vector<NodeId> nodes_with_regions(const Graph& graph) {
  const auto has_regions = [&](NodeId node) { return graph.is_live(node) && graph.op(node).has(Trait::HasRegions); };
  // Most graphs have none, which is quicker to tell than their order.
  NodeId first{0};
  while (first < graph.next_node() && !has_regions(first)) ++first.index;
  if (first == graph.next_node()) return {};
  std::vector<NodeId> nodes = topological_order(graph);
  std::erase_if(nodes, std::not_fn(has_regions));
  return nodes;
}

std::vector<const Graph*> regions_of(const Graph& graph, NodeId node) {
  std::vector<const Graph*> regions;
  for (const Attr& argument : graph.stored_arguments(node)) {
    if (argument.is_region()) regions.push_back(&argument.region());
  }
  return regions;
}

std::vector<const Graph*> with_all_regions(const Graph& graph) {
  std::vector<const Graph*> all{&graph};
  for (std::size_t next = 0; next < all.size(); ++next) {
    const Graph& each = *all[next];
    for (const NodeId node : nodes_with_regions(each))
      std::ranges::copy(regions_of(each, node), std::back_inserter(all));
  }
  return all;
}

void replace_regions(Graph& graph, const std::function<Graph(const Graph&)>& replacement) {
  for (const NodeId node : nodes_with_regions(graph)) {
    std::vector<Attr> arguments = graph.arguments(node);
    for (Attr& argument : arguments) {
      if (argument.is_region()) argument = as_region(replacement(argument.region()));
    }
    graph.set_provenance(graph.origin_id(node));
    replace_node(graph, node, graph.results(graph.add(graph.op(node), std::move(arguments))));
    graph.set_provenance({});
  }
}

void apply_throughout(Graph& graph, const std::function<void(Graph&)>& pass) {
  replace_regions(graph, [&](Graph region) {
    apply_throughout(region, pass);
    return region;
  });
  pass(graph);
}

void replace_node(Graph& graph, NodeId node, std::span<const ValueId> results) {
  for (std::size_t i = 0; i < graph.result_count(node); ++i) graph.replace_uses(graph.result(node, i), results[i]);
  graph.erase_if_unused(node);
}

}  // namespace rewrite
