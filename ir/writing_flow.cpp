#include "ir/writing_flow.hpp"

#include <set>

#include <range/v3/view/zip.hpp>

#include "ir/regions.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

struct FlowOperands {
  bool is_loop;
  std::size_t carried;
  std::size_t fixed;
  std::set<std::size_t> written;  ///< among the fixed ones
};

/// What is written follows what is carried, among the results and, for a loop, among the inputs.
Graph with_writes_as_results(const Graph& graph, const FlowOperands& operands, bool is_test) {
  Graph region = Graph::related_to(graph);
  const std::vector<Type> types = graph.input_types();
  const std::size_t first_fixed = types.size() - operands.fixed;
  const auto add_input = [&](std::size_t like) {
    return region.add_input(fmt::format("x{}", region.inputs().size()), types[like]);
  };
  std::vector<ValueId> contents(types.size());
  for (std::size_t i = 0; i < operands.carried; ++i) contents[i] = add_input(i);
  for (const std::size_t position : operands.written) {
    if (operands.is_loop) contents[first_fixed + position] = add_input(first_fixed + position);
  }
  for (std::size_t i = operands.carried; i < types.size(); ++i) {
    const ValueId input = add_input(i);
    if (!contents[i]) contents[i] = input;
  }

  const std::vector<ValueId> given = inline_graph(region, graph, contents);
  std::vector<ValueId> results;
  for (const auto& [output, value] : ranges::views::zip(graph.outputs(), given))
    (output.updates ? contents[*output.updates] : results.emplace_back()) = value;
  auto place = results.begin() + std::ptrdiff_t(operands.carried);
  for (const std::size_t position : operands.written) {
    if (!is_test) place = results.insert(place, contents[first_fixed + position]) + 1;
  }
  for (const ValueId result : results) region.add_output(result);
  return region;
}

}  // namespace

WritingFlow add_writing_flow(Graph& graph, const OpDef& op, std::vector<Attr> arguments,
                             const std::vector<Graph>& graphs) {
  const std::vector<ValueId> fixed = arguments[*op.find_param("fixed")].values();
  const std::optional<std::size_t> carried_param = op.find_param("carried");
  std::vector<ValueId> carried = carried_param ? arguments[*carried_param].values() : std::vector<ValueId>();
  FlowOperands operands{carried_param.has_value(), carried.size(), fixed.size()};
  const auto is_test = [&](const Graph& each) { return op.find_param("test") && &each == &graphs.front(); };
  for (const Graph& each : graphs) {
    const std::size_t first_fixed = each.inputs().size() - fixed.size();
    for (const Output& output : each.outputs()) {
      if (!output.updates) continue;
      if (is_test(each)) throw error("the test of a loop can't write to a tensor").with_help("write in the body");
      if (*output.updates < first_fixed)
        throw error("the body of a loop can't write to what it carries or scans").with_help("clone() that first");
      operands.written.insert(*output.updates - first_fixed);
    }
  }

  auto next = graphs.begin();
  for (Attr& argument : arguments) {
    if (!argument.is_region()) continue;
    argument = as_region(operands.written.empty() ? *next : with_writes_as_results(*next, operands, is_test(*next)));
    ++next;
  }
  for (const std::size_t position : operands.written) carried.push_back(fixed[position]);
  if (carried_param) arguments[*carried_param] = carried;

  WritingFlow flow{graph.results(graph.add(op, std::move(arguments)))};
  const auto first_write = flow.results.begin() + std::ptrdiff_t(operands.carried);
  auto write = first_write;
  for (const std::size_t position : operands.written) flow.writes[position] = *write++;
  flow.results.erase(first_write, write);
  return flow;
}

}  // namespace rewrite
