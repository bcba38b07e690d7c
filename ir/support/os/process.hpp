// Running another program without a shell.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace rewrite {

struct ProcessResult {
  enum class End : std::uint8_t { Exited, Signalled, TimedOut, NotStarted };

  End end = End::Exited;
  int code = 0;  ///< the exit status, the signal, or the `errno` that kept it from starting
  /// The last `kKeptOutputBytes` of its standard output and error, as they were written.
  std::string output;
};

constexpr std::size_t kKeptOutputBytes = std::size_t{1} << 20;

/// Looks `command[0]` up on `PATH` unless it names a folder. The program reads an empty input, and nothing that it
/// started outlives the call. Several threads may call this at once.
[[nodiscard]] ProcessResult run_process(const std::vector<std::string>& command, std::chrono::milliseconds time_limit);

/// Such as "Segmentation fault". On Windows, a crash counts as the signal that is most like it.
[[nodiscard]] std::string signal_name(int signal);

/// The one that a system sends when it runs out of memory.
constexpr int kKillSignal = 9;

}  // namespace rewrite
