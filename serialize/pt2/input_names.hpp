// The names that users know their model's inputs by.
#pragma once

#include <string_view>
#include <vector>

#include "serialize/pt2/json.hpp"

namespace rewrite::pt2 {

/// For each of the user's inputs, scalars included, its parameter in `forward`, or empty if it is inside a list or a
/// dict. The graph's own names are a last resort, since they lose capitals and avoid Python's built-in names.
[[nodiscard]] std::vector<std::string_view> forward_parameter_names(Json graph_module);

}  // namespace rewrite::pt2
