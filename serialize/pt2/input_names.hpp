// The names that users know their model's inputs by.
#pragma once

#include <string_view>
#include <vector>

#include "serialize/pt2/json.hpp"

namespace rewrite::pt2 {

/// A tensor, or a Python value that is symbolic. Other Python values are baked into the nodes.
struct UserInput {
  /// Its parameter in `forward`. Inside a list or a dict it is the placeholder, which is a last resort, since that
  /// loses capitals and avoids Python's built-in names.
  std::string_view name;
  std::string_view placeholder;  ///< the graph's name for it
  bool is_tensor = true;
};

[[nodiscard]] std::vector<UserInput> user_inputs(Json graph_module);

}  // namespace rewrite::pt2
