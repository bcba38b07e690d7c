#include "ir/support/os/file.hpp"

#include <csignal>
#include <filesystem>
#include <thread>

#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

namespace fs = std::filesystem;

std::ptrdiff_t count_files(const ScratchFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), fs::directory_iterator());
}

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

TEST_CASE("file: parts are written in order, and an empty file reads back") {
  const ScratchFolder folder;
  write_file(folder / "parts", {Bytes("one "), Bytes(), Bytes(std::string("t\0o", 3))});
  CHECK(read_file(folder / "parts").text() == std::string_view("one t\0o", 7));
  CHECK(read_file(folder.write("empty", "")).empty());
  CHECK(count_files(folder) == 2);
}

TEST_CASE("file: what was read survives the file being replaced") {
  const ScratchFolder folder;
  const Bytes old = read_file(folder.write("model", "old contents"));
  CHECK(read_file(folder.write("model", "new")).text() == "new");
  CHECK(old.text() == "old contents");
}

TEST_CASE("file: a failed write leaves the old file and no draft") {
  const ScratchFolder folder;
  const std::string path = folder.write("out", "old");
  check_contains(error_of([&] {
                   const FileSizeLimit limit(4);
                   write_file(path, "too long to fit");
                 }),
                 "cannot write the file");
  CHECK(read_file(path).text() == "old");
  CHECK(count_files(folder) == 1);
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

TEST_CASE("file: errors name the path and the cause") {
  const ScratchFolder folder;
  check_contains(error_of([&] { (void)read_file(folder / "absent"); }), "absent: error: cannot read the file: No such");
  check_contains(error_of([&] { (void)read_file(folder.path()); }), "this is a folder");
  check_contains(error_of([&] { write_file(folder / "absent/out", "x"); }), "absent/out: error: cannot write the file");
}

TEST_CASE("file: extensions are in lower case") {
  CHECK(extension_of("a.b/Model.PT2") == ".pt2");
  CHECK(extension_of("a.b/model").empty());
}

}  // namespace
}  // namespace rewrite::testing
