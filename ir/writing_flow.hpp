// Control flow whose regions write to their fixed operands, as a branch does that updates a buffer.
#pragma once

#include <map>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

struct WritingFlow {
  std::vector<ValueId> results;
  std::map<std::size_t, ValueId> writes;  ///< the new contents of fixed operands, by their positions
};

/// Adds a `flow` op with `graphs` in place of the regions among its arguments. Unlike regions they may have updates,
/// which a branch then gives as results, and a loop carries.
[[nodiscard]] WritingFlow add_writing_flow(Graph& graph, const OpDef& op, std::vector<Attr> arguments,
                                           const std::vector<Graph>& graphs);

}  // namespace rewrite
