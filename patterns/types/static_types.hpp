// What the type checker can tell about the types of expressions. It is lenient where a type depends on a value: `any`
// fits everything, and an optional fits where the plain type does. What it lets through is checked when the rule runs.
#pragma once

#include <span>

#include "ir/attr_type.hpp"
#include "patterns/engine/builtins.hpp"

namespace rewrite {

/// Whether some value of `given` could be passed as `wanted`.
[[nodiscard]] bool may_fit(AttrType given, AttrType wanted);
/// Throws if none could. `what` is the subject of the message.
void require_fit(AttrType given, AttrType wanted, Span span, std::string_view what);

/// A type that covers both.
[[nodiscard]] AttrType joined(AttrType a, AttrType b);
/// Throws if the arguments can't go together.
[[nodiscard]] AttrType result_of(const Builtin& builtin, std::span<const AttrType> arguments);

}  // namespace rewrite
