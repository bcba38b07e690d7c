// Running independent pieces of work on all cores.
#pragma once

#include <cstdint>
#include <functional>

namespace rewrite {

/// The number of cores that this process may use, or `REWRITE_THREADS` if that is set.
[[nodiscard]] int thread_count();

/// How many threads a call of `parallel_for` from here would have.
[[nodiscard]] int threads_at_hand();

/// Calls `work(i)` for each i below `count`, in no set order, and rethrows the failure with the lowest i.
/// A call from inside `work` runs on its own thread alone.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work);

}  // namespace rewrite
