// The formulas that an export holds for symbolic sizes.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/attr.hpp"

namespace rewrite::pt2 {

/// Gives none for a name that has no known value.
using ValueOfName = std::function<Attr(const std::string&)>;

/// Takes SymPy's spelling, `Add(Symbol('s0'), Integer(1))`, and that of a guard in Python, `L['x'].size()[0] % 2 == 0`.
/// The names in these are `s0` and `x.0`. Gives none if a name has no value, or the text is not understood.
[[nodiscard]] Attr evaluate_expression(std::string_view text, const ValueOfName& value_of);

}  // namespace rewrite::pt2
