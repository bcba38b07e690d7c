// Turns one instance of a rule into another that is a little different.
#pragma once

#include <cstddef>

#include "patterns/check/mentions.hpp"
#include "patterns/check/sketch.hpp"

namespace rewrite::check {

/// Changes a shape, an attribute, a dtype, a constant, an operand, or which of `targets` is in force. The sketch is
/// tidy afterwards, but may not type-check. Throws an `Error` if a shape gets out of hand.
void mutate(Sketch& sketch, const Mentions& mentions, std::size_t targets, Random& random);

/// Makes the step a call of `op`. It keeps the arguments that fit, and gets made-up ones for the rest.
void exchange_op(Sketch& sketch, std::size_t step, const OpDef& op, const Mentions& mentions, Random& random);

}  // namespace rewrite::check
