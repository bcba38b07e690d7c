// `--timing`: how long each step of a verb takes.
#pragma once

#include <chrono>
#include <string_view>

#include <fmt/core.h>

#include "cli/command_line.hpp"

namespace rewrite {

constexpr Option kTimingOption{"timing", nullptr, "print how long each step takes, on standard error"};

class Stopwatch {
 public:
  Stopwatch(const CommandLine& line, const Console& console) : console_(console), is_on_(line.has("timing")) {}

  /// Reports the time since the last lap, or since the start.
  void lap(std::string_view step) {
    const std::chrono::duration<double, std::milli> taken = Clock::now() - start_;
    if (is_on_) console_.err(fmt::format("{}: {:.1f} ms\n", step, taken.count()));
    start_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;

  const Console& console_;
  bool is_on_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace rewrite
