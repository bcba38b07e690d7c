#include "passes/patches/chip_passes.hpp"

#include <algorithm>
#include <map>

#include "ir/order.hpp"
#include "passes/branch_order.hpp"

namespace rewrite {
namespace {

/// As the vendor's compiler runs them, after the inputs.
std::vector<NodeId> last_operands_first(const Graph& graph) {
  std::vector<ValueId> roots;
  for (const Output& output : graph.outputs()) roots.push_back(graph.value_of(output));
  for (const Input& input : graph.inputs()) roots.push_back(input.value);
  std::ranges::reverse(roots);
  return depth_first(graph, roots, [&](NodeId node) {
    return std::vector(graph.operands(node).rbegin(), graph.operands(node).rend());
  });
}

}  // namespace

std::vector<ChipPass> chip_passes_of(Graph& graph, const Engine& engine) {
  const auto ask = [&](std::string_view function, const Attr& argument) {
    const Attr answer = engine.call(graph, "patches.storage", function, {argument});
    return answer.is_none() ? Attr(0) : answer;
  };
  std::vector<ChipPass> passes;
  std::map<ValueId, std::size_t> writers;
  const auto add_node = [&](ChipPass& pass, NodeId node) {
    const std::int64_t rows = ask("rows_in_cascade", graph.result(node)).integer();
    const bool may_cascade = rows > 0 && (pass.nodes.empty() || pass.rows_in_cascade > 0);
    pass.rows_in_cascade = may_cascade ? std::max(pass.rows_in_cascade, rows) : 0;
    pass.is_elementwise = may_cascade && pass.is_elementwise && graph.op(node).has(Trait::AnyLayout);
    pass.cycles = std::max(pass.cycles, ask("cycles_of", graph.result(node)).real());
    pass.nodes.push_back(node);
    for (const ValueId operand : graph.operands(node)) {
      if (graph.constant(operand) != nullptr) pass.weight_bytes += graph.type(operand).bytes();
      const auto writer = writers.find(operand);
      if (writer == writers.end() || std::ranges::count(pass.sources, writer->second) > 0) continue;
      pass.sources.push_back(writer->second);
      passes[writer->second].last_reader = passes.size();
      ++passes[writer->second].readers;
    }
  };
  const auto is_given = [&](ValueId value) { return graph.constant(value) != nullptr || writers.contains(value); };
  for (const NodeId node : last_operands_first(graph)) {
    if (is_given(graph.result(node))) continue;
    const ValueId result = graph.result(node);
    const bool is_input = graph.operands(node).empty();
    if (!is_input && !ask("is_stored", result).boolean()) continue;
    ChipPass pass{.result = result, .is_elementwise = !is_input};
    const auto width = static_cast<std::int64_t>(byte_size(graph.type(result).dtype()));
    pass.bytes = ask("stored_elements", result).integer() * width;
    pass.copy_bytes = ask("elements_in_blocks", result).integer() * width;
    if (!is_input) {
      for (const NodeId each : cone_of(graph, {&result, 1}, is_given)) add_node(pass, each);
    }
    pass.fetch_cycles = ask("cycles_to_fetch", pass.weight_bytes).real();
    writers.emplace(result, passes.size());
    passes.push_back(std::move(pass));
  }
  for (const Output& output : graph.outputs()) {
    const auto writer = writers.find(graph.value_of(output));
    if (writer == writers.end()) continue;
    passes[writer->second].last_reader = passes.size();
    ++passes[writer->second].readers;
  }
  return passes;
}

}  // namespace rewrite
