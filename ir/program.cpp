#include "ir/program.hpp"

#include <algorithm>

#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

void verify_updates(const Graph& graph) {
  std::vector<bool> updated(graph.inputs().size());
  for (const Output& output : graph.outputs()) {
    if (!output.updates) continue;
    if (*output.updates >= updated.size())
      throw error("an output updates input {}, which doesn't exist", *output.updates);
    const Input& input = graph.inputs()[*output.updates];
    if (updated[*output.updates]) throw error("`{}` is updated twice", input.name);
    updated[*output.updates] = true;
    if (const Type type = graph.type(graph.value_of(output)); type != graph.type(input.value)) {
      throw error("`{}` is {}, but is updated with {}", input.name, to_string(graph.type(input.value)),
                  to_string(type));
    }
  }
}

void verify_call(const Program& program, const Graph& caller, NodeId call, std::span<const std::size_t> opaque) {
  const std::int64_t index = caller.argument(call, "index").integer();
  if (index < 0 || index >= std::ssize(program.delegates)) throw error("there is no delegate {}", index);
  if (std::ranges::binary_search(opaque, static_cast<std::size_t>(index))) return;
  const Graph& callee = program.delegates[index].graph;
  if (callee.input_types() != caller.operand_types(call) || callee.output_types() != caller.result_types(call)) {
    throw error("the call of delegate {} doesn't agree with its inputs and outputs", index);
  }
}

}  // namespace

void verify_interfaces(const Program& program) { verify_interfaces(program, {}); }

void verify_interfaces(const Program& program, std::span<const std::size_t> opaque) {
  const OpDef& delegate_op = builtin_op("delegate");
  verify_updates(program.main);
  for (const Graph* caller : with_all_regions(program.main)) {
    for (const NodeId node : topological_order(*caller)) {
      if (&caller->op(node) == &delegate_op) verify_call(program, *caller, node, opaque);
    }
  }
  for (const Delegate& delegate : program.delegates) {
    for (const Graph* graph : with_all_regions(delegate.graph)) {
      for (const NodeId node : topological_order(*graph)) {
        if (&graph->op(node) == &delegate_op) throw error("a delegate can't call another");
      }
    }
  }
}

void verify(const Program& program) {
  for (const Graph* graph : with_all_regions(program.main)) verify(*graph);
  for (const Delegate& delegate : program.delegates) verify(delegate.graph);
  verify_interfaces(program);
}

}  // namespace rewrite
