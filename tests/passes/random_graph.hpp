// Random graphs of PyTorch and core ops, with awkward shapes and attributes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/op_table.hpp"
#include "ir/tensor.hpp"

namespace rewrite::testing {

struct RandomGraph {
  std::string text;            ///< an `.rir` file
  std::vector<Tensor> inputs;  ///< on which every value of the graph is finite and of modest size
};

/// The same seed gives the same graph on every machine.
[[nodiscard]] RandomGraph random_graph(std::uint64_t seed, OpTable& ops);

}  // namespace rewrite::testing
