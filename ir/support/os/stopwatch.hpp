// Measuring how long work takes.
#pragma once

#include <chrono>

namespace rewrite {

struct Lap {
  double milliseconds = 0;
  double cpu_milliseconds = 0;  ///< of all threads
};

/// What all threads of this process have used so far.
[[nodiscard]] double cpu_milliseconds_used();

class Stopwatch {
 public:
  /// The time since the last lap, or since the start.
  Lap lap() {
    const Stopwatch now;
    const Lap taken{std::chrono::duration<double, std::milli>(now.start_ - start_).count(),
                    now.cpu_start_ - cpu_start_};
    *this = now;
    return taken;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double cpu_start_ = cpu_milliseconds_used();
};

}  // namespace rewrite
