// Changes to a float model that leave its answers and its cycles as they are, and make it easier to quantize.
#pragma once

#include <optional>

#include "passes/accuracy.hpp"
#include "passes/balance/survey.hpp"

namespace rewrite {

struct Balanced {
  Graph graph;
  Remedies remedies;
};

struct BalanceOptions {
  double noise = 0;  ///< that the model has as it is, as a share of its signal
  /// Whether the host may scale the channels of an input or an output, if that takes away much of the noise.
  bool may_use_host = false;
  /// Whether to give up early if a few samples promise little.
  bool is_optional = false;
};

/// Folds gains into weights, rotates the streams that norms read, and gives channels like ranges.
/// Takes a graph on which `decompose` has not run. Gives nothing if there is nothing to gain.
[[nodiscard]] std::optional<Balanced> balance(Graph graph, const Surveyor& surveyor, const BalanceOptions& options);

/// Applies the rules of `balance`, which let weights take over each `remix`.
std::size_t absorb_remixes(Graph& graph, const Engine& engine);

}  // namespace rewrite
