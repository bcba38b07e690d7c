// Child processes.
#include <array>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ir/support/os/posix/beyond_posix.hpp"
#include "ir/support/os/system.hpp"

namespace rewrite {
namespace {

/// It has a process group of its own.
class SpawnedChild final : public os::Child {
 public:
  SpawnedChild() = default;
  SpawnedChild(const SpawnedChild&) = delete;
  SpawnedChild& operator=(const SpawnedChild&) = delete;
  ~SpawnedChild() override {
    if (id_ > 0) (void)finish();
    if (output_ >= 0) ::close(output_);
  }

  int start(const std::vector<std::string>& command) override {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
    arguments.push_back(nullptr);
    std::array<int, 2> ends{};
    if (!os::open_private_pipe(ends)) return errno;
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
    const int failure =
        ::posix_spawnp(&id, arguments.front(), &actions, &attributes, arguments.data(), os::environment());
    if (failure == 0) id_ = id;
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    ::close(ends[1]);
    return failure;
  }

  bool read_into(std::string& text) override {
    if (output_ < 0) {
      // The output closes just before the program ends, so from then on the wait is short.
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      return false;
    }
    constexpr int kMilliseconds = 50;
    if (pollfd source{.fd = output_, .events = POLLIN, .revents = 0}; ::poll(&source, 1, kMilliseconds) <= 0)
      return false;
    std::array<char, 1 << 16> chunk{};
    const ssize_t count = ::read(output_, chunk.data(), chunk.size());
    if (count == 0) ::close(std::exchange(output_, -1));
    if (count <= 0) return false;
    text.append(chunk.data(), static_cast<std::size_t>(count));
    return true;
  }

  /// Leaves it unreaped, so that its id still names its group and no other.
  bool has_ended() override {
    siginfo_t info{};
    if (::waitid(P_PID, static_cast<id_t>(id_), &info, WEXITED | WNOHANG | WNOWAIT) != 0) {
      id_ = 0;
      throw error("cannot wait for a child process: {}", std::strerror(errno));
    }
    return info.si_pid != 0;
  }

  ProcessResult finish() override {
    ::kill(-id_, SIGKILL);
    int status = 0;
    while (::waitpid(id_, &status, 0) < 0 && errno == EINTR) {
    }
    id_ = 0;
    if (WIFSIGNALED(status)) return {ProcessResult::End::Signalled, WTERMSIG(status)};
    return {ProcessResult::End::Exited, WEXITSTATUS(status)};
  }

 private:
  pid_t id_ = 0;
  int output_ = -1;
};

}  // namespace

std::unique_ptr<os::Child> os::Child::make() { return std::make_unique<SpawnedChild>(); }

std::string signal_name(int signal) { return ::strsignal(signal); }

}  // namespace rewrite
