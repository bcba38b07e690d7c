// An Ethos-U computes pixels in pairs along a row, so a tall image of few columns may do better on its side.
#pragma once

#include "targets/target.hpp"

namespace rewrite {

/// Whether the target's costs say that the images should swap height and width, all through the graph.
[[nodiscard]] bool is_better_turned(Graph& graph, const Target& target);

}  // namespace rewrite
