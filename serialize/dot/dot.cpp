#include "serialize/dot/dot.hpp"

#include <array>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/transform.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

constexpr std::array<std::string_view, 6> kDelegateColours{"#b3d9f2", "#c7e9b4", "#fdd9a0",
                                                           "#dcc6ec", "#f9c0c8", "#b8e6df"};

/// A quoted label. Graphviz gives a meaning to backslashes and to entities, and stops at a quote.
std::string label(std::string_view text) {
  std::string escaped = "\"";
  for (const char c : printable(text)) {
    escaped += c == '\n' ? "\\n" : c == '"' ? "\\\"" : c == '\\' ? "\\\\" : c == '&' ? "&amp;" : std::string(1, c);
  }
  return escaped + "\"";
}

class DotWriter {
 public:
  explicit DotWriter(const Program& program) : program_(program) {}

  std::string write() && {
    const Graph& main = program_.main;
    std::vector<std::string> sources;
    sources.reserve(main.inputs().size());
    for (const Input& input : main.inputs()) sources.push_back(add_node(input.name, "shape=ellipse"));
    const std::vector<std::string> results = add_graph(main, sources, "white");
    for (const auto& [i, output] : ranges::views::enumerate(main.outputs())) {
      const std::string name =
          output.updates ? "new " + main.inputs()[*output.updates].name : fmt::format("output {}", i);
      add_edge(results[i], add_node(name, "shape=ellipse"), main.type(main.value_of(output)));
    }
    return "digraph program {\n  node [shape=box, style=filled, fillcolor=white, fontname=Helvetica];\n"
           "  edge [fontname=Helvetica, fontsize=10];\n" +
           nodes_ + edges_ + "}\n";
  }

 private:
  std::string add_node(std::string_view text, std::string_view style) {
    std::string id = fmt::format("n{}", count_++);
    nodes_ += fmt::format("  {} [label={}, {}];\n", id, label(text), style);
    return id;
  }

  /// Edges go last: one that is written inside a cluster would pull both its ends in.
  void add_edge(const std::string& from, const std::string& to, Type type) {
    if (!from.empty()) edges_ += fmt::format("  {} -> {} [label={}];\n", from, to, label(" " + to_string(type)));
  }

  /// Takes and returns the ids of the drawn nodes that make the inputs and the outputs. A constant has none.
  std::vector<std::string> add_graph(const Graph& graph, const std::vector<std::string>& inputs,
                                     std::string_view colour) {
    IdMap<ValueId, std::string> makers;
    for (const auto& [input, maker] : ranges::views::zip(graph.inputs(), inputs)) makers[input.value] = maker;
    for (const NodeId node : topological_order(graph)) {
      if (graph.result_count(node) == 0 || graph.is_input(graph.result(node)) ||
          graph.constant(graph.result(node)) != nullptr)
        continue;
      std::vector<std::string> operands;
      for (const ValueId operand : graph.operands(node)) operands.push_back(makers[operand]);
      const std::vector<std::string> results = graph.op(node).name == "delegate"
                                                   ? add_call(graph, node, operands)
                                                   : add_op(graph, node, graph.op(node).name, operands, colour);
      if (graph.op(node).has(Trait::HasRegions)) add_regions(graph, node, operands, results.front());
      for (const auto& [i, maker] : ranges::views::enumerate(results)) makers[graph.result(node, i)] = maker;
    }
    const auto maker_of = [&](const Output& output) { return makers[graph.value_of(output)]; };
    return graph.outputs() | ranges::views::transform(maker_of) | ranges::to_vector;
  }

  std::vector<std::string> add_op(const Graph& graph, NodeId node, std::string text,
                                  const std::vector<std::string>& operands, std::string_view colour) {
    if (const Origin* origin = graph.origin(node); origin != nullptr && !origin->module.empty())
      text += "\n" + origin->module;
    for (const auto& [maker, value] : ranges::views::zip(operands, graph.operands(node))) {
      if (maker.empty()) text += "\nconst " + to_string(graph.type(value));
    }
    const std::string id = add_node(text, fmt::format("fillcolor=\"{}\"", colour));
    for (const auto& [maker, value] : ranges::views::zip(operands, graph.operands(node)))
      add_edge(maker, id, graph.type(value));
    std::vector<std::string> makers(graph.result_count(node), id);
    return makers;
  }

  /// Each is a dashed box, which reads the op's operands and hands its results to the op.
  void add_regions(const Graph& graph, NodeId node, const std::vector<std::string>& operands, const std::string& op) {
    for (const auto& [param, argument] : ranges::views::zip(graph.op(node).params, graph.stored_arguments(node))) {
      if (!argument.is_region()) continue;
      const Graph& region = argument.region();
      nodes_ += fmt::format("  subgraph cluster_{} {{\n  label={}; labeljust=l; fontname=Helvetica; style=dashed;\n",
                            count_++, label(param.name));
      const std::vector<std::string> results =
          add_graph(region, {operands.end() - std::ssize(region.inputs()), operands.end()}, "white");
      nodes_ += "  }\n";
      for (const auto& [maker, output] : ranges::views::zip(results, region.outputs()))
        add_edge(maker, op, region.type(region.value_of(output)));
    }
  }

  std::vector<std::string> add_call(const Graph& graph, NodeId node, const std::vector<std::string>& operands) {
    const auto index = static_cast<std::size_t>(graph.argument(node, "index").integer());
    const Delegate& delegate = program_.delegates.at(index);
    const std::string title = fmt::format("delegate {}: {}", index, delegate.backend);
    const std::string_view colour = kDelegateColours[index % kDelegateColours.size()];
    if (delegate.graph.inputs().size() != operands.size() ||
        delegate.graph.outputs().size() != graph.result_count(node)) {
      return add_op(graph, node, title, operands, colour);
    }
    nodes_ += fmt::format(
        "  subgraph cluster_{} {{\n  label={}; labeljust=l; fontname=Helvetica; penwidth=3; color=\"{}\";\n", count_++,
        label(title), colour);
    std::vector<std::string> results = add_graph(delegate.graph, operands, colour);
    nodes_ += "  }\n";
    return results;
  }

  const Program& program_;
  std::string nodes_;
  std::string edges_;
  std::size_t count_ = 0;
};

}  // namespace

std::string write_dot(const Program& program) { return DotWriter(program).write(); }

}  // namespace rewrite
