// Writing the text form of graphs. Equal graphs print alike, whatever their ids.
#pragma once

#include <string>

#include "ir/program.hpp"

namespace rewrite {

struct PrintOptions {
  /// Whether to say which of the user's ops each node came from.
  bool origins = false;
  /// Constants with more elements than this are printed as `{...}`, which doesn't parse back.
  std::int64_t most_elements = kMaxElements;
  /// Whether to put a value that has one use inside its user, as long as the line stays short.
  bool nested = false;
  /// Whether to state the type of every result, and not only of those that can't be inferred.
  bool types = false;
};

/// A whole `.rir` file.
[[nodiscard]] std::string print_program(const Program& program, const PrintOptions& options = {.origins = true});
[[nodiscard]] std::string print_graph(const Graph& graph, const PrintOptions& options = {});
/// One node for a message, with its operands shown as their types: `view(f32[2,3], [6]) -> f32[6]`.
[[nodiscard]] std::string print_node(const Graph& graph, NodeId node);
[[nodiscard]] std::string print_constant(const Tensor& tensor, std::int64_t most_elements = kMaxElements);

}  // namespace rewrite
