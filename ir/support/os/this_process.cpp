#include "ir/support/os/this_process.hpp"

#include <csignal>
#include <string_view>

#include <malloc.h>
#include <unistd.h>

namespace rewrite {
namespace {

/// Inputs are mapped, so this is how it shows when another program saves over one.
void report_lost_input(int /*signal*/) {
  constexpr std::string_view kMessage = "error: an input file was cut short or went away while it was being read\n";
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  ::_exit(1);
}

}  // namespace

void set_up_process() {
  // Tensors come and go quickly, and handing each back to the kernel costs more than computing it.
  constexpr int kKeptBytes = 32 << 20;
  ::mallopt(M_MMAP_THRESHOLD, kKeptBytes);
  ::mallopt(M_TRIM_THRESHOLD, 2 * kKeptBytes);

  std::signal(SIGBUS, report_lost_input);
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past `ulimit -f` fails, and its draft is removed
}

bool standard_error_is_terminal() { return ::isatty(STDERR_FILENO) != 0; }

}  // namespace rewrite
