// Consecutive calls of graphs with state.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "passes/quantize/quantize.hpp"

namespace rewrite {

[[nodiscard]] bool has_state(const Graph& graph);

/// The state that calls leave for each other, by name.
class Session {
 public:
  /// Puts what earlier calls have left in place of the state among `inputs`, and runs the graph. If that fails, the
  /// state is taken to have run out, as a full cache does: it is dropped, and the call is made as it was given.
  /// Afterwards `inputs` is what the call got.
  std::vector<Tensor> call(const Graph& graph, std::vector<Tensor>& inputs);

 private:
  std::map<std::string, Tensor> state_;
};

/// The samples of each method, with the state that they meet when the methods are called in turn: the first sample of
/// each, then the second, and so on. Where the state is large, a few samples in a row get that of the first of them.
[[nodiscard]] std::vector<Samples> in_sequence(std::span<const Graph* const> methods, std::span<const Samples> samples);
/// The same for one.
[[nodiscard]] Samples in_sequence(const Graph& graph, const Samples& samples);

}  // namespace rewrite
