// Measuring how long work takes.
#pragma once

#include <chrono>
#include <ctime>

namespace rewrite {

struct Lap {
  double milliseconds = 0;
  double cpu_milliseconds = 0;  ///< of all threads
};

class Stopwatch {
 public:
  /// The time since the last lap, or since the start.
  Lap lap() {
    const Stopwatch now;
    const Lap taken{std::chrono::duration<double, std::milli>(now.start_ - start_).count(),
                    1000.0 * static_cast<double>(now.cpu_start_ - cpu_start_) / CLOCKS_PER_SEC};
    *this = now;
    return taken;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::clock_t cpu_start_ = std::clock();
};

}  // namespace rewrite
