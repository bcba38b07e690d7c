#include "ir/support/os/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "ir/support/os/system.hpp"

namespace rewrite {
namespace {

constexpr long kMostThreads = 256;
/// The next kernel usually comes sooner than a sleeping thread could be woken.
constexpr std::chrono::microseconds kSpinTime{100};

thread_local bool inside_parallel_for = false;

int count_threads() {
  if (const char* chosen = std::getenv("REWRITE_THREADS")) {
    return static_cast<int>(std::clamp(std::strtol(chosen, nullptr, 10), 1L, kMostThreads));
  }
  return os::usable_cores();
}

/// One call of `parallel_for`.
class Job {
 public:
  Job(std::int64_t count, const std::function<void(std::int64_t)>& work)
      : count_(count), work_(work), failed_at_(count) {}

  void drain() {
    inside_parallel_for = true;
    for (std::int64_t i = next_++; i < count_; i = next_++) {
      try {
        work_(i);
      } catch (...) {
        const std::scoped_lock lock(guard_);
        next_ = count_;
        if (i < failed_at_) {
          failed_at_ = i;
          failure_ = std::current_exception();
        }
      }
    }
    inside_parallel_for = false;
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::int64_t count_;
  const std::function<void(std::int64_t)>& work_;
  std::atomic<std::int64_t> next_ = 0;
  std::mutex guard_;
  std::int64_t failed_at_;
  std::exception_ptr failure_;
};

/// Threads that help with one job at a time. The caller never waits for one that hasn't joined in.
class Pool {
 public:
  void run(Job& job, std::int64_t helpers) {
    const std::unique_lock turn(in_use_, std::try_to_lock);
    if (!turn) {
      job.drain();
      return;
    }
    grow_to(helpers);
    job_ = &job;
    ++jobs_posted_;
    wake(posted_);
    job.drain();
    job_ = nullptr;
    wait(finished_, [&] { return helping_ == 0; });
  }

 private:
  void grow_to(std::int64_t helpers) {
    try {
      for (; threads_ < helpers; ++threads_) std::thread([this] { help(); }).detach();
    } catch (const std::system_error&) {
      threads_ = kMostThreads;  // the system allows no more, and fewer will do
    }
  }

  [[noreturn]] void help() {
    for (std::uint64_t seen = 0;;) {
      wait(posted_, [&] { return jobs_posted_ != seen; });
      seen = jobs_posted_;
      ++helping_;
      if (Job* job = job_) job->drain();
      if (--helping_ == 0) wake(finished_);
    }
  }

  template <typename Predicate>
  void wait(std::condition_variable& event, const Predicate& is_over) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (std::chrono::steady_clock::now() < deadline) {
      if (is_over()) return;
    }
    std::unique_lock lock(sleeping_);
    event.wait(lock, is_over);
  }

  void wake(std::condition_variable& event) {
    const std::scoped_lock lock(sleeping_);
    event.notify_all();
  }

  std::mutex in_use_;
  std::int64_t threads_ = 0;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<std::uint64_t> jobs_posted_ = 0;
  std::atomic<int> helping_ = 0;
  std::mutex sleeping_;
  std::condition_variable posted_;
  std::condition_variable finished_;
};

}  // namespace

int thread_count() {
  static const int count = count_threads();
  return count;
}

int threads_at_hand() { return inside_parallel_for ? 1 : thread_count(); }

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work) {
  const std::int64_t threads = std::min<std::int64_t>(count, threads_at_hand());
  if (threads <= 1) {
    for (std::int64_t i = 0; i < count; ++i) work(i);
    return;
  }
  // Never destroyed, since its threads sleep on until the process ends.
  static Pool& pool = *new Pool;
  Job job(count, work);
  pool.run(job, threads - 1);
  job.rethrow_failure();
}

}  // namespace rewrite
