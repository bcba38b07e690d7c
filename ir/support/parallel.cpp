#include "ir/support/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include <sched.h>

namespace rewrite {
namespace {

constexpr long kMostThreads = 256;

thread_local bool inside_parallel_for = false;

int count_threads() {
  if (const char* chosen = std::getenv("REWRITE_THREADS")) {
    return static_cast<int>(std::clamp(std::strtol(chosen, nullptr, 10), 1L, kMostThreads));
  }
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace

int thread_count() {
  static const int count = count_threads();
  return count;
}

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work) {
  const std::int64_t threads = inside_parallel_for ? 1 : std::min<std::int64_t>(count, thread_count());
  if (threads <= 1) {
    for (std::int64_t i = 0; i < count; ++i) work(i);
    return;
  }

  std::atomic<std::int64_t> next = 0;
  std::mutex guard;
  std::exception_ptr failure;
  std::int64_t failed_at = count;
  const auto drain = [&] {
    inside_parallel_for = true;
    for (std::int64_t i = next++; i < count; i = next++) {
      try {
        work(i);
      } catch (...) {
        const std::scoped_lock lock(guard);
        next = count;
        if (i < failed_at) {
          failed_at = i;
          failure = std::current_exception();
        }
      }
    }
    inside_parallel_for = false;
  };
  {
    std::vector<std::jthread> helpers;
    for (std::int64_t i = 1; i < threads; ++i) helpers.emplace_back(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace rewrite
