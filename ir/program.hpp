// A compiled model: a graph for the host, and the delegates that it calls.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "ir/support/bytes.hpp"

namespace rewrite {

/// An option that ExecuTorch's runtime hands to the backend along with the payload.
struct CompileSpec {
  std::string key;
  std::string value;
};

/// A part of the model that runs on the accelerator.
struct Delegate {
  std::string backend;  ///< ExecuTorch's id for it
  Graph graph;
  Bytes payload;  ///< what the backend loads; empty until it is built
  std::vector<CompileSpec> compile_specs;
};

/// A model that is not partitioned is a program without delegates.
struct Program {
  Graph main;  ///< calls delegates by their index, with the op `delegate`
  std::vector<Delegate> delegates;
};

/// Where each tensor of a program's main graph, or of a region in it, lives while it runs.
struct MemoryPlan {
  /// The order in which to run the nodes.
  std::vector<NodeId> order;
  /// In bytes from the start of the arena, for every value but constants, the inputs of a region, and views of those.
  IdMap<ValueId, std::int64_t> offsets;
  std::int64_t arena_bytes = 0;
  /// For each node with regions, a plan for each of them.
  std::map<NodeId, std::vector<MemoryPlan>> regions;
  /// For an `output` node whose value an update would overwrite before it is used: the place of a copy of it.
  std::map<NodeId, std::int64_t> set_aside;
};

/// The method that a program of one model has.
constexpr std::string_view kForward = "forward";

/// Checks that each update fits its input, and that each call agrees with its delegate's inputs and outputs.
void verify_interfaces(const Program& program);
/// The same, but for the calls of delegates that have no graph, whose indices are given in rising order.
void verify_interfaces(const Program& program, std::span<const std::size_t> opaque);
/// That, and each graph.
void verify(const Program& program);

}  // namespace rewrite
