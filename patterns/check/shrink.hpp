// Making a counterexample easy to read.
#pragma once

#include "patterns/check/trial.hpp"

namespace rewrite::check {

/// A smaller graph and simpler inputs on which the rule fails too.
[[nodiscard]] Counterexample shrunk(Counterexample found, const Subject& subject, const Library& library,
                                    Random& random);

}  // namespace rewrite::check
