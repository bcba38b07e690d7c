#include "ir/support/os/this_process.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <io.h>

#include "ir/support/os/stopwatch.hpp"
#include "ir/support/os/system.hpp"
#include "ir/support/os/windows/wide.hpp"

// This needs the declarations of <windows.h>.
#include <shellapi.h>

namespace rewrite {
namespace {

constexpr std::array kStopSignals{SIGINT, SIGBREAK};

std::array<void (*)(int), kStopSignals.size()> former_handlers;

}  // namespace

void set_up_process() {
  for (std::FILE* stream : {stdin, stdout, stderr}) ::_setmode(::_fileno(stream), _O_BINARY);
  // The console outlives this program.
  static const UINT former_page = ::GetConsoleOutputCP();
  if (::SetConsoleOutputCP(CP_UTF8)) std::atexit([] { ::SetConsoleOutputCP(former_page); });
}

/// The parameters of `main` have lost the letters that the user's code page lacks.
std::vector<std::string> arguments_of(int count, char** /*words*/) {
  const std::unique_ptr<wchar_t*[], decltype(&::LocalFree)> words(::CommandLineToArgvW(::GetCommandLineW(), &count),
                                                                  ::LocalFree);
  if (!words) throw std::bad_alloc();
  std::vector<std::string> arguments;
  for (int i = 1; i < count; ++i) arguments.push_back(os::narrow(words[i]));
  return arguments;
}

bool standard_error_is_terminal() {
  const HANDLE stream = ::GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return ::GetConsoleMode(stream, &mode) && ::SetConsoleMode(stream, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

double cpu_milliseconds_used() {
  FILETIME started{};
  FILETIME ended{};
  FILETIME in_kernel{};
  FILETIME in_program{};
  ::GetProcessTimes(::GetCurrentProcess(), &started, &ended, &in_kernel, &in_program);
  const auto ticks = [](FILETIME time) { return (0x1p32 * time.dwHighDateTime) + time.dwLowDateTime; };
  constexpr double kTicksPerMillisecond = 1e4;
  return (ticks(in_kernel) + ticks(in_program)) / kTicksPerMillisecond;
}

int os::usable_cores() { return static_cast<int>(::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)); }

void os::divert_stop_signals(void (*handler)(int)) {
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) {
    former_handlers[i] = std::signal(kStopSignals[i], handler);
    if (former_handlers[i] == SIG_IGN) std::signal(kStopSignals[i], SIG_IGN);
  }
}

void os::restore_stop_signals() {
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) std::signal(kStopSignals[i], former_handlers[i]);
}

}  // namespace rewrite
