#include "serialize/pt2/builder.hpp"

#include <algorithm>

#include <range/v3/view/enumerate.hpp>

#include "ir/regions.hpp"
#include "serialize/within.hpp"

namespace rewrite::pt2 {

void StepBuilder::define(ValueId listed, ValueId value) {
  added_[listed.index] = value;
  layouts_.strides[value] = listing_.values[listed.index].meta.strides;
  layouts_.offsets[value] = listing_.values[listed.index].meta.offset;
}

ValueId StepBuilder::value_of(ValueId listed) {
  if (!added_.contains(listed.index)) {
    const Tensor& contents = listing_.values[listed.index].contents;
    if (!contents) throw error("the export is damaged: a value is used outside its graph");
    define(listed, graph_.add_constant(contents));
  }
  return added_.at(listed.index);
}

void StepBuilder::add(const Listing::Step& step) try {
  const OriginId origin = graph_.add_origin(step.origin);
  graph_.set_provenance(origin);
  std::vector<Attr> arguments = step.arguments;
  for (Attr& argument : arguments) argument = argument.map_values([&](ValueId listed) { return value_of(listed); });
  for (const Listing::Region& region : step.regions)
    *std::ranges::find_if(arguments, &Attr::is_none) = region_of(region);
  std::vector<Type> types;
  types.reserve(step.results.size());
  for (const ValueId result : step.results) types.push_back(listing_.values[result.index].meta.type);
  // Inference checks that the regions fit.
  const NodeId node = step.regions.empty() ? graph_.add(*step.op, std::move(arguments), types)
                                           : graph_.add(*step.op, std::move(arguments));
  for (const auto& [i, listed] : ranges::views::enumerate(step.results)) define(listed, graph_.result(node, i));
} catch (const Error& failure) {
  throw within(to_string(step.origin), failure);
}

Attr StepBuilder::region_of(const Listing::Region& region) {
  Graph graph = Graph::related_to(graph_);
  const auto layouts = std::make_shared<StorageLayouts>();
  StepBuilder inner(listing_, graph, *layouts);
  for (const auto& [i, input] : ranges::views::enumerate(region.inputs))
    inner.define(input, graph.add_input(fmt::format("x{}", i), listing_.values[input.index].meta.type));
  for (const Listing::Step& step : region.steps) inner.add(step);
  graph.set_provenance({});
  for (const ValueId result : region.results) graph.add_output(inner.value_of(result));
  Attr built = as_region(std::move(graph));
  layouts_.regions[&built.region()] = layouts;
  return built;
}

}  // namespace rewrite::pt2
