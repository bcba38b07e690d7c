// Reading and writing TOSA 1.0 files.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "ir/support/bytes.hpp"

namespace rewrite {

/// The graph may hold only constants and `tosa.*` ops. Inputs and outputs keep their order. Throws past 2 GiB.
[[nodiscard]] Bytes write_tosa(const Graph& graph);

/// The node behind each operator of that file, in the file's order.
[[nodiscard]] std::vector<NodeId> nodes_of_tosa_operators(const Graph& graph);

/// Constant operands that only configure an op become its attributes. Errors name the file `name`.
[[nodiscard]] Graph read_tosa(const Bytes& bytes, const std::string& name);

/// Whether the bytes carry the format's identifier.
[[nodiscard]] bool is_tosa(const Bytes& bytes);

}  // namespace rewrite
