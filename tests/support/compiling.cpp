#include "tests/support/compiling.hpp"

#include <algorithm>
#include <set>

#include "backends/table.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "patterns/tools/test_inputs.hpp"

namespace rewrite::testing {
namespace {

void check_safe_edges(const Graph& delegate) {
  for (const Input& input : delegate.inputs()) CHECK(delegate.is_used(input.value));
  CHECK(!delegate.outputs().empty());
  std::set<ValueId> returned;
  for (const Output& output : delegate.outputs()) {
    CHECK(!delegate.is_input(delegate.value_of(output)));
    CHECK(returned.insert(delegate.value_of(output)).second);
  }
}

/// Vela's estimate for some chips is lower with any clamp than with none, which would be a gain only on paper.
void check_no_idle_clamp(const Graph& graph) {
  for (const NodeId node : topological_order(graph)) {
    if (graph.op(node).name != "tosa.clamp" || is_float(graph.type(graph.result(node)).dtype())) continue;
    const std::int64_t limit = std::int64_t{1} << (bit_width(graph.type(graph.result(node)).dtype()) - 1);
    const Attr low = graph.argument(node, "min");
    const Attr high = graph.argument(node, "max");
    CHECK(((!low.is_none() && low.integer() > -limit) || (!high.is_none() && high.integer() < limit - 1)));
  }
}

}  // namespace

Toolchain& Toolchain::shipped() {
  static Toolchain toolchain;
  return toolchain;
}

std::string Toolchain::add_target(std::string text) {
  const Target added = catalog.from_text("my.target", std::move(text));
  targets_.insert_or_assign(added.name, added);
  return added.name;
}

const Target& Toolchain::target(const std::string& name) {
  if (!targets_.contains(name)) targets_.emplace(name, catalog.find(name));
  return targets_.at(name);
}

Graph Toolchain::parse(std::string_view text) { return parse_graph(text, library.ops()); }

Compiled Toolchain::compile(std::string_view text, const std::string& target_name, CompileOptions options) {
  Graph graph = functionalize(parse(text), {}, library.ops());
  if (!options.calibration) {
    options.calibration = [inputs = inputs_of(graph)] { return Samples{1, [inputs](std::size_t) { return inputs; }}; };
  }
  options.early_cleanups = early_cleanups;
  return rewrite::compile(std::move(graph), library, target(target_name), target("host"), options);
}

std::vector<Tensor> inputs_of(const Graph& graph) { return test_inputs(graph, 0); }

std::string ops_of(const Graph& graph) {
  std::string names;
  for (const NodeId node : topological_order(graph)) {
    const OpDef& op = graph.op(node);
    if (!op.has(Trait::Pinned) && op.name != "const") names += (names.empty() ? "" : " ") + op.name;
  }
  return names;
}

std::size_t count_ops(const Graph& graph, std::string_view name) {
  const std::vector<NodeId> order = topological_order(graph);
  return std::count_if(order.begin(), order.end(), [&](NodeId node) { return graph.op(node).name == name; });
}

void check_close(const std::vector<Tensor>& got, const std::vector<Tensor>& wanted, Tolerance tolerance) {
  REQUIRE(got.size() == wanted.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    INFO("result ", i);
    CHECK(difference(got[i], wanted[i], tolerance).value_or("close") == "close");
  }
}

void check_compiled(const Program& program, const Graph& model, Tolerance tolerance) {
  INFO(print_program(program, {.most_elements = 8, .types = true}));
  verify(program);
  for (const Delegate& delegate : program.delegates) {
    check_safe_edges(delegate.graph);
    check_no_idle_clamp(delegate.graph);
  }
  const std::vector<Tensor> inputs = inputs_of(model);
  check_close(evaluate(program, inputs), evaluate(model, inputs), tolerance);
}

}  // namespace rewrite::testing
