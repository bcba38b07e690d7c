// The evaluator: runs graphs of any vocabulary on this machine.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/graph.hpp"
#include "ir/program.hpp"

namespace rewrite {

/// The results of one node, given its operands' contents. An op from a pattern file runs as its definition.
/// Throws an `Error` for what has no answer, such as an index out of range.
[[nodiscard]] std::vector<Tensor> evaluate_node(const Graph& graph, NodeId node, std::span<const Tensor> operands);

/// Whether `evaluate_node` can run the op.
[[nodiscard]] bool can_evaluate(const OpDef& op);

/// The contents of a value that depends on no input.
[[nodiscard]] Tensor evaluate_constant(const Graph& graph, ValueId value);

/// Sees each value as it is computed, inputs and constants included.
using ValueObserver = std::function<void(ValueId, const Tensor&)>;

/// Takes a tensor for each of `graph.inputs()` and returns one for each of `graph.outputs()`, state and updates
/// included. A value is freed after its last use. Several threads may evaluate one graph at once.
[[nodiscard]] std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs,
                                           const ValueObserver& observer = {});
/// The same for the main graph, with each delegate run from its graph.
[[nodiscard]] std::vector<Tensor> evaluate(const Program& program, std::span<const Tensor> inputs);

/// Runs one delegate, given the types that its call expects back.
using Executor = std::function<std::vector<Tensor>(std::span<const Tensor> inputs, std::span<const Type> results)>;

/// The same, with an executor for each delegate.
[[nodiscard]] std::vector<Tensor> evaluate_calling(const Graph& main, std::span<const Tensor> inputs,
                                                   std::span<const Executor> delegates);
/// `graph` must outlive it.
[[nodiscard]] Executor executor_of(const Graph& graph);

}  // namespace rewrite
