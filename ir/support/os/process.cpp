#include "ir/support/os/process.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ir/support/diagnostic.hpp"
#include "ir/support/os/signals.hpp"

namespace rewrite {
namespace {

/// A running program, in a process group of its own because the vendors' programs are wrappers that start others.
class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (id_ > 0) finish();
    if (output_ >= 0) ::close(output_);
  }

  /// Returns 0, or an `errno`.
  int start(const std::vector<std::string>& command) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
    arguments.push_back(nullptr);
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
    output_ = ends[0];

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t id = 0;
    const int failure = ::posix_spawnp(&id, arguments.front(), &actions, &attributes, arguments.data(), environ);
    if (failure == 0) id_ = id;
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    ::close(ends[1]);
    return failure;
  }

  /// Waits a moment for output, and tells whether any came.
  bool read_into(std::string& text) {
    // The output closes just before the program ends, so from then on the wait is short.
    pollfd source{.fd = output_, .events = POLLIN, .revents = 0};
    const timespec wait{.tv_sec = 0, .tv_nsec = output_ >= 0 ? 50'000'000 : 200'000};
    if (::ppoll(&source, 1, &wait, nullptr) <= 0) return false;
    std::array<char, 1 << 16> chunk{};
    const ssize_t count = ::read(output_, chunk.data(), chunk.size());
    if (count == 0) ::close(std::exchange(output_, -1));
    if (count <= 0) return false;
    text.append(chunk.data(), static_cast<std::size_t>(count));
    if (text.size() > kKeptOutputBytes) text.erase(0, text.size() - kKeptOutputBytes);
    return true;
  }

  /// Leaves it unreaped, so that its id still names its group and no other.
  [[nodiscard]] bool has_ended() {
    siginfo_t info{};
    if (::waitid(P_PID, static_cast<id_t>(id_), &info, WEXITED | WNOHANG | WNOWAIT) != 0) {
      id_ = 0;
      throw error("cannot wait for a child process: {}", std::strerror(errno));
    }
    return info.si_pid != 0;
  }

  /// Kills what is left of its group, and returns its wait status.
  int finish() {
    ::kill(-id_, SIGKILL);
    int status = 0;
    while (::waitpid(id_, &status, 0) < 0 && errno == EINTR) {
    }
    id_ = 0;
    return status;
  }

 private:
  pid_t id_ = 0;
  int output_ = -1;
};

}  // namespace

ProcessResult run_process(const std::vector<std::string>& command, std::chrono::milliseconds time_limit) {
  using Clock = std::chrono::steady_clock;
  using End = ProcessResult::End;
  const DeferredSignals signals;
  const Clock::time_point start = Clock::now();
  const auto in_time = [&] {
    return std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start) < time_limit;
  };
  Child child;
  if (const int failure = child.start(command)) return {End::NotStarted, failure, {}};
  std::string output;
  while (!child.has_ended()) {
    require_not_interrupted();
    if (!in_time()) return {End::TimedOut, 0, std::move(output)};
    child.read_into(output);
  }
  const int status = child.finish();
  while (child.read_into(output) && in_time()) require_not_interrupted();
  if (WIFSIGNALED(status)) return {End::Signalled, WTERMSIG(status), std::move(output)};
  return {End::Exited, WEXITSTATUS(status), std::move(output)};
}

}  // namespace rewrite
