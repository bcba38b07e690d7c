// Places for the buffers of a method in C, chosen so that little is copied.
#pragma once

#include <span>

#include "passes/memory_plan.hpp"
#include "serialize/c/program.hpp"

namespace rewrite {

/// Gives each buffer its offset, and returns the size of the arena. Each call of a delegate gets a scratch in the
/// arena. Its inputs and outputs lie in there, unless they must outlast another delegate; then steps that copy them are
/// added. A copy whose two sides can share a place is dropped.
std::int64_t place_buffers(c::Steps& method, std::span<const DriverCall> delegates, const StateLayout& state);

}  // namespace rewrite
