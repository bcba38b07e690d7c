// Python's arithmetic on the numbers that sizes are computed from.
#pragma once

#include <string_view>
#include <vector>

#include "ir/attr.hpp"

namespace rewrite::pt2 {

/// By its name in Python or in SymPy, or its operator. Gives none for an unknown function, for an argument that is
/// none, and where there is no answer. Throws if an integer overflows.
[[nodiscard]] Attr python_function(std::string_view name, const std::vector<Attr>& arguments);

}  // namespace rewrite::pt2
