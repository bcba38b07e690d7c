// Values for the inputs of a graph that is run as a test.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

/// A tensor for each input: the contents that it is declared with, or else random ones.
[[nodiscard]] std::vector<Tensor> test_inputs(const Graph& graph, std::uint64_t seed);

/// A copy in which every input is declared with those contents.
[[nodiscard]] Graph with_test_inputs(const Graph& graph, std::uint64_t seed);
/// The same, with these contents.
[[nodiscard]] Graph with_inputs(const Graph& graph, const std::vector<Tensor>& inputs);

}  // namespace rewrite
