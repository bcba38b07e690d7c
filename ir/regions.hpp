// Control flow: ops that run graphs of their own, which are called regions.
//
//   flow.cond(predicate, then, otherwise, fixed)   runs one of two regions on `fixed`
//   flow.while(test, body, carried, fixed)         replaces `carried` by what `body` gives, as long as `test` holds
//   flow.scan(body, carried, scanned, fixed)       runs `body` for each row of `scanned`, and stacks its further
//   results
//
// A region sees nothing but its inputs, which are the op's lists in their order. It has no state, is never changed, and
// shares the origins of the graph that holds it (see `Graph::related_to`).
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

constexpr int kMaxRegionDepth = 16;

/// Throws if the graph has state or updates, or holds regions past `kMaxRegionDepth`.
[[nodiscard]] Attr as_region(Graph graph);

/// A region whose last inputs stand for these values of the graph around it.
struct Closure {
  Graph graph;
  std::vector<ValueId> captured;
};

/// Each passes what any of its closures has captured as `fixed`.
NodeId add_cond(Graph& graph, ValueId predicate, const Closure& then, const Closure& otherwise);
NodeId add_while(Graph& graph, const Closure& test, const Closure& body, const std::vector<ValueId>& carried);
NodeId add_scan(Graph& graph, const Closure& body, const std::vector<ValueId>& carried,
                const std::vector<ValueId>& scanned);

/// Copies a related graph into another, to read `arguments` in place of its inputs. Returns what its outputs became.
std::vector<ValueId> inline_graph(Graph& into, const Graph& callee, std::span<const ValueId> arguments);

/// Those of the graph itself, in topological order.
[[nodiscard]] std::vector<NodeId> nodes_with_regions(const Graph& graph);
/// In the order of the op's parameters.
[[nodiscard]] std::vector<const Graph*> regions_of(const Graph& graph, NodeId node);
/// The graph, and then its regions at any depth.
[[nodiscard]] std::vector<const Graph*> with_all_regions(const Graph& graph);

/// Replaces each region of the graph itself. The new one must have the same inputs and outputs.
void replace_regions(Graph& graph, const std::function<Graph(const Graph& region)>& replacement);
/// Applies a pass to each region at any depth, the innermost first, and then to the graph.
void apply_throughout(Graph& graph, const std::function<void(Graph&)>& pass);
/// Gives the uses of the node's results to these values, and erases it.
void replace_node(Graph& graph, NodeId node, std::span<const ValueId> results);

}  // namespace rewrite
