// Child processes.
#include <algorithm>
#include <array>
#include <csignal>

#include "ir/support/os/paths.hpp"
#include "ir/support/os/system.hpp"
#include "ir/support/os/windows/wide.hpp"

namespace rewrite {
namespace {

/// A program splits its command line itself, and takes backslashes for escapes only before a quotation mark.
std::string quoted(std::string_view argument) {
  std::string text = "\"";
  std::size_t backslashes = 0;
  for (const char letter : argument) {
    if (letter == '"') text.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, '\\') + '"';
}

int last_failure_as_errno() {
  switch (::GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: return ENOENT;
    case ERROR_ACCESS_DENIED: return EACCES;
    case ERROR_FILENAME_EXCED_RANGE: return E2BIG;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY: return ENOMEM;
    default: return ENOEXEC;
  }
}

ProcessResult ending_of(DWORD status) {
  using End = ProcessResult::End;
  switch (status) {
    case STATUS_ACCESS_VIOLATION:
    case STATUS_STACK_OVERFLOW: return {End::Signalled, SIGSEGV};
    case STATUS_ILLEGAL_INSTRUCTION: return {End::Signalled, SIGILL};
    case STATUS_INTEGER_DIVIDE_BY_ZERO: return {End::Signalled, SIGFPE};
    case STATUS_STACK_BUFFER_OVERRUN: return {End::Signalled, SIGABRT};  // which is how `abort` ends a program
    default: return {End::Exited, static_cast<int>(status)};
  }
}

/// It has a job of its own, which ends all its processes once it is closed.
class JobChild final : public os::Child {
 public:
  JobChild() = default;
  JobChild(const JobChild&) = delete;
  JobChild& operator=(const JobChild&) = delete;
  ~JobChild() override {
    if (process_) (void)finish();
  }

  int start(const std::vector<std::string>& command) override {
    // Left to itself, Windows would look in the current folder first.
    std::string program = locate_program(command.front());
    if (program.empty()) return path_exists(command.front()) && names_a_folder(command.front()) ? ENOEXEC : ENOENT;
    std::ranges::replace(program, '/', '\\');
    std::string line = quoted(program);
    for (const std::string& argument : std::span(command).subspan(1)) line += " " + quoted(argument);

    job_.reset(::CreateJobObjectW(nullptr, nullptr));
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    if (!::SetInformationJobObject(job_.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits))
      return last_failure_as_errno();

    SECURITY_ATTRIBUTES inherited{.nLength = sizeof inherited, .bInheritHandle = TRUE};
    HANDLE reading_end = nullptr;
    HANDLE writing_end = nullptr;
    if (!::CreatePipe(&reading_end, &writing_end, &inherited, kKeptOutputBytes)) return last_failure_as_errno();
    output_.reset(reading_end);
    const os::Handle writer(writing_end);
    const os::Handle nothing(
        ::CreateFileW(L"NUL", GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE, &inherited, OPEN_EXISTING, 0, nullptr));
    return launch(os::wide(program), os::wide(line), {nothing.get(), writer.get()});
  }

  bool read_into(std::string& text) override {
    DWORD count = 0;
    if (!::PeekNamedPipe(output_.get(), nullptr, 0, nullptr, &count, nullptr) || count == 0) {
      constexpr DWORD kMilliseconds = 20;
      if (process_) ::WaitForSingleObject(process_.get(), kMilliseconds);
      return false;
    }
    std::string chunk(count, '\0');
    if (!::ReadFile(output_.get(), chunk.data(), count, &count, nullptr)) return false;
    text.append(chunk, 0, count);
    return true;
  }

  bool has_ended() override { return ::WaitForSingleObject(process_.get(), 0) != WAIT_TIMEOUT; }

  ProcessResult finish() override {
    ::TerminateJobObject(job_.get(), 1);
    ::WaitForSingleObject(process_.get(), INFINITE);
    DWORD status = 1;
    ::GetExitCodeProcess(process_.get(), &status);
    process_.reset();
    return ending_of(status);
  }

 private:
  /// The program inherits its input and its output alone, and no pipe that another thread is handing to a child.
  int launch(const std::wstring& program, std::wstring line, std::array<HANDLE, 2> streams) {
    SIZE_T size = 0;
    ::InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
    std::vector<std::byte> attributes(size);
    STARTUPINFOEXW setup{.StartupInfo = {.cb = sizeof setup,
                                         .dwFlags = STARTF_USESTDHANDLES,
                                         .hStdInput = streams[0],
                                         .hStdOutput = streams[1],
                                         .hStdError = streams[1]},
                         .lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data())};
    if (!::InitializeProcThreadAttributeList(setup.lpAttributeList, 1, 0, &size)) return last_failure_as_errno();
    PROCESS_INFORMATION started{};
    const bool has_started = ::UpdateProcThreadAttribute(setup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                                         streams.data(), sizeof streams, nullptr, nullptr) &&
                             ::CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, TRUE,
                                              CREATE_SUSPENDED | CREATE_NO_WINDOW | EXTENDED_STARTUPINFO_PRESENT,
                                              nullptr, nullptr, &setup.StartupInfo, &started);
    const int failure = has_started ? 0 : last_failure_as_errno();
    ::DeleteProcThreadAttributeList(setup.lpAttributeList);
    if (failure != 0) return failure;

    process_.reset(started.hProcess);
    const os::Handle thread(started.hThread);
    if (!::AssignProcessToJobObject(job_.get(), process_.get())) {
      ::TerminateProcess(process_.get(), 1);
      return EACCES;
    }
    ::ResumeThread(thread.get());
    return 0;
  }

  os::Handle job_;
  os::Handle process_;
  os::Handle output_;
};

}  // namespace

std::unique_ptr<os::Child> os::Child::make() { return std::make_unique<JobChild>(); }

std::string signal_name(int signal) {
  switch (signal) {
    case SIGSEGV: return "Access violation";
    case SIGILL: return "Illegal instruction";
    case SIGFPE: return "Division by zero";
    default: return "Aborted";
  }
}

}  // namespace rewrite
