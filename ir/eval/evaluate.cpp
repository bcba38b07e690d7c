#include "ir/eval/evaluate.hpp"

#include <unordered_map>

#include "ir/eval/flow.hpp"
#include "ir/eval/kernel.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

std::vector<Kernel> kernels_by_op() {
  std::vector<Kernel> by_op;
  for (const auto family : {core_kernels, tosa_kernels}) {
    for (const NamedKernel& each : family()) {
      const std::size_t id = builtin_op(each.op).id;
      by_op.resize(std::max(by_op.size(), id + 1));
      by_op[id] = each.kernel;
    }
  }
  return by_op;
}

std::vector<Tensor> evaluate_definition(const Graph& graph, NodeId node, std::span<const Tensor> operands) {
  Graph definition;
  std::vector<Attr> arguments = graph.stored_arguments(node);
  for (Attr& argument : arguments) {
    argument = argument.map_values([&](ValueId position) { return definition.add_constant(operands[position.index]); });
  }
  const std::vector<ValueId> results = graph.op(node).expand(definition, arguments, false);
  // An export states the types, and the ops that read these results rely on them.
  for (std::size_t i = 0; i < graph.result_count(node); ++i) {
    const ValueId stated = graph.result(node, i);
    if (graph.is_used(stated) && (i >= results.size() || definition.type(results[i]) != graph.type(stated))) {
      throw error("result {} of `{}` is said to be {}, but its definition gives {}", i, graph.op(node).name,
                  to_string(graph.type(stated)), i < results.size() ? to_string(definition.type(results[i])) : "none");
    }
    if (i < results.size()) definition.add_output(results[i]);
  }
  return evaluate(definition, {});
}

void check_inputs(const Graph& graph, std::span<const Tensor> inputs) {
  if (inputs.size() != graph.inputs().size()) {
    throw error("the graph takes {} inputs, but is given {}", graph.inputs().size(), inputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = graph.inputs()[i];
    if (const Type type = graph.type(input.value); inputs[i].type() != type) {
      throw error("input `{}` must be {}, but is {}", input.name, to_string(type), to_string(inputs[i].type()));
    }
  }
}

std::vector<Tensor> run(const Graph& graph, std::span<const Tensor> inputs, const ValueObserver& observer,
                        std::span<const Executor> delegates) {
  static const OpDef& delegate_op = builtin_op("delegate");
  check_inputs(graph, inputs);
  const std::vector<NodeId> order = topological_order(graph);
  IdMap<ValueId, std::uint32_t> reads_left;
  for (const NodeId node : order) {
    for (const ValueId operand : graph.operands(node)) ++reads_left[operand];
  }

  IdMap<ValueId, Tensor> contents;
  std::vector<Tensor> operands;
  std::vector<Tensor> outputs;
  for (std::size_t step = 0; step < order.size(); ++step) {
    const NodeId node = order[step];
    operands.clear();
    for (const ValueId operand : graph.operands(node)) {
      operands.push_back(--reads_left[operand] == 0 ? std::exchange(contents[operand], {}) : contents[operand]);
    }
    std::vector<Tensor> results;
    if (step < inputs.size()) {
      results = {inputs[step]};
    } else if (outputs.size() < graph.outputs().size() && graph.outputs()[outputs.size()].node == node) {
      outputs.push_back(operands.front());
    } else if (&graph.op(node) == &delegate_op && !delegates.empty()) {
      const std::int64_t index = graph.argument(node, "index").integer();
      if (index < 0 || index >= std::ssize(delegates)) throw error("there is no delegate {}", index);
      results = delegates[index](operands, graph.result_types(node));
    } else if (graph.op(node).has(Trait::HasRegions) && !delegates.empty()) {
      results = evaluate_flow(graph, node, operands, [&](const Graph& region, std::span<const Tensor> given) {
        return run(region, given, {}, delegates);
      });
    } else {
      results = evaluate_node(graph, node, operands);
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      const ValueId value = graph.result(node, i);
      if (observer) observer(value, results[i]);
      if (reads_left[value] > 0) contents[value] = std::move(results[i]);
    }
  }
  return outputs;
}

}  // namespace

Kernel kernel_of(const OpDef& op) {
  static const std::vector<Kernel> kernels = kernels_by_op();
  return op.id < kernels.size() ? kernels[op.id] : nullptr;
}

bool can_evaluate(const OpDef& op) { return op.expand || op.has(Trait::HasRegions) || kernel_of(op) != nullptr; }

std::vector<Tensor> evaluate_node(const Graph& graph, NodeId node, std::span<const Tensor> operands) {
  const OpDef& op = graph.op(node);
  if (graph.result_count(node) == 1) {
    if (const Tensor* constant = graph.constant(graph.result(node))) return {*constant};
  }
  try {
    if (op.expand) return evaluate_definition(graph, node, operands);
    if (op.has(Trait::HasRegions)) {
      return evaluate_flow(graph, node, operands,
                           [](const Graph& region, std::span<const Tensor> given) { return evaluate(region, given); });
    }
    const Kernel kernel = kernel_of(op);
    if (kernel == nullptr) throw error("`{}` has no definition to run", op.name);
    const std::vector<Type>& operand_types = graph.operand_types(node);
    const std::vector<Type>& result_types = graph.result_types(node);
    return kernel(KernelCall{{op, graph.stored_arguments(node), operand_types}, operands, result_types});
  } catch (const Error& failure) {
    if (graph.origin(node) == nullptr) throw;
    throw failure.with_note("while running " + describe(graph, node));
  }
}

Tensor evaluate_constant(const Graph& graph, ValueId value) {
  if (const Tensor* constant = graph.constant(value)) return *constant;
  std::unordered_map<std::uint32_t, Tensor> contents;
  const auto stop_at_input = [&](ValueId each) {
    if (graph.is_input(each)) throw error("this tensor is not constant");
    return false;
  };
  for (const NodeId node : cone_of(graph, {&value, 1}, stop_at_input)) {
    std::vector<Tensor> operands;
    for (const ValueId operand : graph.operands(node)) operands.push_back(contents.at(operand.index));
    std::vector<Tensor> results = evaluate_node(graph, node, operands);
    for (std::size_t i = 0; i < results.size(); ++i)
      contents.emplace(graph.result(node, i).index, std::move(results[i]));
  }
  return contents.at(value.index);
}

std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs, const ValueObserver& observer) {
  return run(graph, inputs, observer, {});
}

std::vector<Tensor> evaluate(const Program& program, std::span<const Tensor> inputs) {
  std::vector<Executor> executors;
  executors.reserve(program.delegates.size());
  for (const Delegate& delegate : program.delegates) executors.push_back(executor_of(delegate.graph));
  return evaluate_calling(program.main, inputs, executors);
}

std::vector<Tensor> evaluate_calling(const Graph& main, std::span<const Tensor> inputs,
                                     std::span<const Executor> delegates) {
  return run(main, inputs, {}, delegates);
}

Executor executor_of(const Graph& graph) {
  return [&graph](std::span<const Tensor> inputs, std::span<const Type>) { return evaluate(graph, inputs); };
}

}  // namespace rewrite
