#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <malloc.h>
#include <unistd.h>

#include "cli/command_line.hpp"

namespace {

/// Inputs are mapped, so this is how it shows when another program saves over one.
void report_lost_input(int /*signal*/) {
  constexpr std::string_view kMessage = "error: an input file was cut short or went away while it was being read\n";
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  ::_exit(1);
}

int after_flushing(int status) {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  std::perror("error: cannot write the output");
  return 1;
}

}  // namespace

int main(int count, char** words) {
  // Tensors come and go quickly, and handing each back to the kernel costs more than computing it.
  constexpr int kKeptBytes = 32 << 20;
  ::mallopt(M_MMAP_THRESHOLD, kKeptBytes);
  ::mallopt(M_TRIM_THRESHOLD, 2 * kKeptBytes);

  std::signal(SIGBUS, report_lost_input);
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past `ulimit -f` fails, and its draft is removed

  const auto writer_to = [](std::FILE* stream) {
    return [stream](std::string_view text) { (void)std::fwrite(text.data(), 1, text.size(), stream); };
  };
  const rewrite::Console console{writer_to(stdout), writer_to(stderr), ::isatty(STDERR_FILENO) != 0,
                                 [](int status) { std::exit(after_flushing(status)); }};
  return after_flushing(rewrite::run_program({words + 1, words + count}, console));
}
