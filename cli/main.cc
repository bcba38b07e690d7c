#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "cli/command_line.hpp"
#include "ir/support/os/this_process.hpp"

namespace {

int after_flushing(int status) {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  std::perror("error: cannot write the output");
  return 1;
}

std::optional<char> next_input() {
  const int byte = std::fflush(stdout) == 0 ? std::getchar() : EOF;
  return byte == EOF ? std::nullopt : std::optional(static_cast<char>(byte));
}

}  // namespace

int main(int count, char** words) {
  rewrite::set_up_process();
  const auto writer_to = [](std::FILE* stream) {
    return [stream](std::string_view text) { (void)std::fwrite(text.data(), 1, text.size(), stream); };
  };
  const rewrite::Console console{writer_to(stdout), writer_to(stderr), rewrite::standard_error_is_terminal(),
                                 [](int status) { std::exit(after_flushing(status)); }, next_input};
  return after_flushing(rewrite::run_program(rewrite::arguments_of(count, words), console));
}
