// The nests that fill the results of one node.
#pragma once

#include <vector>

#include "serialize/c/nest.hpp"

namespace rewrite::c {

struct NodeLoops {
  ValueId base;  ///< if set, the result is a copy of this before they run
  std::vector<NestCode> nests;
};

/// Notes in `fusion` which values they read from memory.
[[nodiscard]] NodeLoops loops_for(Fusion& fusion, NodeId node);

}  // namespace rewrite::c
