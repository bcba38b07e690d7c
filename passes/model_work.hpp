// How much of the user's model runs on the accelerator, however many ops and padded weights its lowering takes.
#pragma once

#include <span>

#include "ir/program.hpp"
#include "passes/partition.hpp"

namespace rewrite {

/// Doubles, because a sum of tensor sizes may not fit in 64 bits.
struct Work {
  double macs = 0;
  double elements = 0;
};

struct WorkShares {
  Work npu;
  Work host;
};

/// The multiply-accumulates of a convolution or a matrix product, in any vocabulary; 0 for other ops.
[[nodiscard]] double macs_of(const Graph& graph, NodeId node);

/// Of each of the user's ops, in a graph and its regions. Views and conversions are none.
[[nodiscard]] IdMap<OriginId, Work> work_by_origin(const Graph& graph);

/// Whether each of the user's ops has a node in one of the delegates.
[[nodiscard]] IdMap<OriginId, bool> origins_in_delegates(const Program& program);

/// Shares out the work that the `model` had before it was lowered. An op that is left on the host even in part has its
/// elements there, and one that vanished into its neighbours counts nowhere.
[[nodiscard]] WorkShares share_work(const IdMap<OriginId, Work>& model, const Program& program,
                                    std::span<const HostOp> host_ops);

}  // namespace rewrite
