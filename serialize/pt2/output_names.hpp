// The names that users know their model's outputs by.
#pragma once

#include <string>
#include <vector>

#include "serialize/pt2/json.hpp"

namespace rewrite::pt2 {

/// For each tensor that the model returns, its path through dicts, named tuples and data classes, as `heads.0.mask`.
/// One that is in none of those has an empty name, and if all are, so is the list.
[[nodiscard]] std::vector<std::string> returned_names(Json graph_module);

}  // namespace rewrite::pt2
