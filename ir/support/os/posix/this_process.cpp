#include "ir/support/os/this_process.hpp"

#include <array>
#include <csignal>
#include <ctime>
#include <string_view>

#include <unistd.h>

#include "ir/support/os/posix/beyond_posix.hpp"
#include "ir/support/os/stopwatch.hpp"
#include "ir/support/os/system.hpp"

namespace rewrite {
namespace {

constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP};

std::array<struct sigaction, kStopSignals.size()> former_actions;

/// Inputs are mapped, so this is how it shows when another program saves over one.
void report_lost_input(int /*signal*/) {
  constexpr std::string_view kMessage = "error: an input file was cut short or went away while it was being read\n";
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  ::_exit(1);
}

}  // namespace

void set_up_process() {
  os::tune_allocator();
  std::signal(SIGBUS, report_lost_input);
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past `ulimit -f` fails, and its draft is removed
}

std::vector<std::string> arguments_of(int count, char** words) { return {words + 1, words + count}; }

bool standard_error_is_terminal() { return ::isatty(STDERR_FILENO) != 0; }

double cpu_milliseconds_used() { return 1000.0 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void os::divert_stop_signals(void (*handler)(int)) {
  struct sigaction diverted{};
  diverted.sa_handler = handler;
  diverted.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) {
    ::sigaction(kStopSignals[i], nullptr, &former_actions[i]);
    if (former_actions[i].sa_handler != SIG_IGN) ::sigaction(kStopSignals[i], &diverted, nullptr);
  }
}

void os::restore_stop_signals() {
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) ::sigaction(kStopSignals[i], &former_actions[i], nullptr);
}

}  // namespace rewrite
