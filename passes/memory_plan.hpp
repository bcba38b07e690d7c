// Memory planning: the order in which the host runs a program, and a place in one arena for each tensor.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "ir/program.hpp"
#include "targets/host_kernel.hpp"

namespace rewrite {

constexpr std::int64_t kArenaAlignment = 16;

/// State lies at the start of the arena, where every method of a program finds it.
struct StateLayout {
  std::map<std::string, std::int64_t> offsets;  ///< by name
  std::int64_t bytes = 0;
};

/// Takes the main graph of each method. State of one name must have one type.
[[nodiscard]] StateLayout lay_out_state(std::span<const Graph* const> methods);

/// The order has the inputs first and the `output` nodes last, and calls the delegates by rising index; it throws if
/// their dependencies don't allow that. A `view` shares its operand's place. So may the result of an op that has an
/// `in_place` kernel among `kernels`, with its first operand. No other result overlaps an operand of its own node.
/// Outputs keep their place to the end, and state and updated inputs keep theirs throughout.
///
/// A region reads its inputs where the node's operands lie, and its outputs are to be copied to the node's results.
/// Those of a `flow.while` also hold what it carries.
///
/// Operands are computed from left to right. If it `may_reorder`, it tries the hungriest first, and keeps that order if
/// the arena is then smaller.
[[nodiscard]] MemoryPlan plan_memory(const Graph& main, const StateLayout& state, std::span<const HostKernel> kernels,
                                     bool may_reorder = false);
/// For a program of one method, with nothing done in place.
[[nodiscard]] MemoryPlan plan_memory(const Graph& main);

}  // namespace rewrite
