// How a program keeps its state between calls: as codes, and written only where it changes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "passes/coding.hpp"
#include "passes/quantize/quantize.hpp"

namespace rewrite {

/// By the name of the state. Without a coding it keeps its own type.
using StateCodings = std::map<std::string, std::optional<Coding>>;

/// Grids for the float state that several methods have, which hold all that it does while they are called in turn.
/// The samples are those that `in_sequence` gives.
[[nodiscard]] StateCodings choose_shared_grids(std::span<const Graph* const> methods, std::span<const Samples> samples,
                                               bool is_wide);

/// Takes a graph whose `quantize` and `dequantize` ops are at its edges. State that is converted on its way in or out
/// becomes those codes, which changes no result. State that `codings` lists is kept as that says, and the rest is added
/// to it. Returns whether the graph has changed.
bool keep_state_as_codes(Graph& graph, StateCodings& codings);

/// Where a call overwrites a small part of a large state, gives that write a `put` of its own on the state as it is
/// kept, for the host to do in place. `can_put` tells whether the accelerator could; if not, it reads what the host has
/// written. Returns the origin of those nodes, or no id if there are none.
OriginId separate_state_writes(Graph& graph, const std::function<bool(DType)>& can_put);

/// A graph that gives all the state of these methods its initial contents. It has no inputs if they have none.
[[nodiscard]] Graph resetting_graph(std::span<const Graph* const> methods);

}  // namespace rewrite
