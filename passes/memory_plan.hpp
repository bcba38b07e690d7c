// Memory planning: the order in which the host runs a program, and a place in one arena for each tensor.
#pragma once

#include <cstdint>

#include "ir/program.hpp"

namespace rewrite {

constexpr std::int64_t kArenaAlignment = 16;

/// The order has the inputs first and the `output` nodes last, and calls the delegates by rising index; it throws if
/// their dependencies don't allow that. A `view` shares its operand's place. No other result overlaps an operand of
/// its own node. Outputs keep their place to the end, and state and updated inputs keep theirs throughout.
[[nodiscard]] MemoryPlan plan_memory(const Graph& main);

}  // namespace rewrite
