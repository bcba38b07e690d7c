// What a graph might give if its ops rounded differently.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite::check {

struct Disturbance {
  /// Run 0 rounds everything up and run 1 everything down. The others choose at random.
  std::uint64_t run = 0;
  /// Whether the operands of every op will be rounded, and not only those of ops that round.
  bool is_quantizing = false;
  /// Whether 16-bit codes move by one, which is less than the last place of an f16.
  bool moves_codes = false;
};

/// Moves the operands and the results of each op that rounds in their last place, inside definitions too. Equal results
/// of like ops stay equal.
[[nodiscard]] std::vector<Tensor> evaluate_disturbed(const Graph& graph, std::span<const Tensor> inputs,
                                                     const Disturbance& disturbance);

}  // namespace rewrite::check
