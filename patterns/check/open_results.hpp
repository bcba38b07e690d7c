// Which results of a graph have no one right value, so that a rule may change them.
#pragma once

#include <functional>

#include "ir/graph.hpp"

namespace rewrite::check {

using RunNode = std::function<std::vector<Tensor>(NodeId, std::vector<Tensor> operands)>;

/// As `evaluate`, with `run_node` in place of each op.
std::vector<Tensor> evaluate_with(const Graph& graph, std::span<const Tensor> inputs, const RunNode& run_node);

/// Whether, on these inputs, some op overflows, is undefined, or depends on the order of its operations.
[[nodiscard]] bool has_open_result(const Graph& graph, std::span<const Tensor> inputs, bool is_quantizing);

}  // namespace rewrite::check
