// A quantized graph as a list of steps, in which each rounding can be switched off.
#pragma once

#include <span>
#include <vector>

#include "passes/quantize/quantize.hpp"

namespace rewrite {

/// A node, or a rounding, whose only operand is then the value before it.
struct Step {
  NodeId node;
  std::vector<ValueId> operands;
  const Rounding* rounding = nullptr;
  std::vector<ValueId> last_reads;  ///< the operands that no later step needs
};

/// In topological order, without the inputs.
[[nodiscard]] std::vector<Step> steps_of(const Graph& quantized, std::span<const Rounding> roundings);

[[nodiscard]] std::vector<Tensor> run_step(const Graph& quantized, const Step& step,
                                           const std::vector<Tensor>& operands, bool rounds);

}  // namespace rewrite
