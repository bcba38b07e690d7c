// Turns idioms that a model spells out, such as an RMS norm, into composite ops. Rules say what they look like.
#pragma once

#include <cstddef>

#include "patterns/driver.hpp"

namespace rewrite {

/// Applies the rules of the phase `find`, and returns the number of rewrites. Unless
/// it `finds_all`, they look for the ops that the target accepts, that a user's rule replaces, or that the quantizer
/// needs.
std::size_t find_idioms(Graph& graph, Engine engine, bool finds_all);

}  // namespace rewrite
