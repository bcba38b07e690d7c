// Links, named pipes and limits on the size of a file.
#include <csignal>
#include <filesystem>
#include <thread>

#include <sys/resource.h>
#include <sys/stat.h>

#include "ir/support/os/file.hpp"
#include "ir/support/os/paths.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

namespace fs = std::filesystem;

/// While this lives, writing past `bytes` fails as it would on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST_CASE("file: a failed write leaves the old file and no draft") {
  const ScratchFolder folder;
  const std::string path = folder.write("out", "old");
  check_contains(error_of([&] {
                   const FileSizeLimit limit(4);
                   write_file(path, "too long to fit");
                 }),
                 "cannot write the file");
  CHECK(read_file(path).text() == "old");
  CHECK(entries_of(folder.path(), "") == std::vector{path});
}

TEST_CASE("file: writing through a link replaces what it names") {
  const ScratchFolder folder;
  fs::create_symlink(folder.write("real", "old"), folder / "link");
  write_file(folder / "link", "new");
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(read_file(folder / "real").text() == "new");
}

TEST_CASE("file: a pipe is written and read in place") {
  const ScratchFolder folder;
  const std::string path = folder / "pipe";
  REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
  const std::string content(200'000, 'x');
  const std::jthread writer([&] { write_file(path, content); });
  CHECK(read_file(path).text() == content);
  CHECK(fs::is_fifo(path));
}

}  // namespace
}  // namespace rewrite::testing
