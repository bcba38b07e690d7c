// The IR has no complex dtype. A complex tensor is a real one with a last axis of 2, and an op that touches one is
// `complex.NAME` in place of `aten.NAME`. Its real operands get a last axis of 1, so its definition can tell them
// apart.
#pragma once

#include <span>

#include "serialize/pt2/arguments.hpp"
#include "serialize/pt2/listing.hpp"

namespace rewrite::pt2 {

/// Whether an argument or a result of the exported `node` is complex. `given` has the node's arguments, in order.
[[nodiscard]] bool touches_complex(Json node, std::span<const NamedArgument> given, const Listing::Step& step,
                                   const Listing& listing);

/// Makes `step` the op's complex twin, and lists the steps that give each of `given` its last axis. Throws if no
/// pattern file declares that twin.
void use_complex_op(Json node, std::span<NamedArgument> given, Listing::Step& step, Listing& listing, OpTable& ops);

}  // namespace rewrite::pt2
