// Runs the ops that have regions.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

/// A loop that has not ended by then is taken to be endless.
constexpr std::int64_t kMaxLoopTurns = 1'000'000;

using RegionRunner = std::function<std::vector<Tensor>(const Graph& region, std::span<const Tensor> inputs)>;

[[nodiscard]] std::vector<Tensor> evaluate_flow(const Graph& graph, NodeId node, std::span<const Tensor> operands,
                                                const RegionRunner& run);

/// The tensor at this position along the first axis. It shares the data.
[[nodiscard]] Tensor row_of(const Tensor& rows, std::int64_t position);

}  // namespace rewrite
