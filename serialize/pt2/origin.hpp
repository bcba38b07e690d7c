// Where in the user's model an exported node comes from.
#pragma once

#include "ir/graph.hpp"
#include "serialize/pt2/json.hpp"

namespace rewrite::pt2 {

/// Its line is the innermost one outside PyTorch, without the folders of the machine that exported it.
[[nodiscard]] Origin origin_of(Json node);

}  // namespace rewrite::pt2
