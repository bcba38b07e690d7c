// Passes over the ops that have regions. Each works on those of one graph, and leaves deeper ones to its caller.
#pragma once

#include <functional>
#include <map>

#include "ir/graph.hpp"
#include "passes/quantize/quantize.hpp"

namespace rewrite {

/// Replaces a `flow.cond` with a known predicate by its branch, unrolls a short loop with a known count, and makes a
/// `flow.while` of any other scan. Returns whether it changed anything.
bool resolve_control_flow(Graph& graph);

/// Moves weights into the regions that read them, and with them the conversions next to an op, so that only codes cross
/// its edges. Drops the operands that no region reads.
void close_regions(Graph& graph);

/// Whether a region only counts or compares a few numbers, which is not worth a call of an accelerator.
[[nodiscard]] bool is_bookkeeping(const Graph& region);

/// Whether the origin is that of the nodes by which a scan counts, picks its rows and stacks its results. They are the
/// host's, which touches only one row where an accelerator would copy them all.
[[nodiscard]] bool is_stepping(const Graph& graph, OriginId origin);

struct RegionSamples {
  Samples samples;
  bool is_reached = true;  ///< if not, the samples are what the region would have been given
};

/// What each region of the graph is given while the samples run.
[[nodiscard]] std::map<const Graph*, RegionSamples> samples_of_regions(const Graph& graph, const Samples& samples);

}  // namespace rewrite
