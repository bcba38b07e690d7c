// Mapping files, and writing them on all threads.
#include <algorithm>
#include <climits>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "ir/support/os/parallel.hpp"
#include "ir/support/os/posix/beyond_posix.hpp"
#include "ir/support/os/signals.hpp"
#include "ir/support/os/system.hpp"

namespace rewrite {
namespace {

class OpenFile {
 public:
  explicit OpenFile(int number) : number_(number) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (number_ >= 0) ::close(number_);
  }
  [[nodiscard]] int number() const { return number_; }
  /// Some file systems report a failed write only here.
  bool close() { return ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

/// Pieces that follow each other in the file, and take one system call.
struct Batch {
  off_t offset = 0;
  off_t size = 0;
  std::vector<Bytes> pieces;
};

std::vector<Batch> batches_of(const std::vector<Bytes>& parts) {
  constexpr off_t kEnoughBytes = 1 << 17;
  std::vector<Batch> batches(1);
  for (Bytes& piece : Bytes::joined(parts).pieces()) {
    if (const Batch& last = batches.back(); last.size >= kEnoughBytes || last.pieces.size() == IOV_MAX)
      batches.push_back({last.offset + last.size});
    batches.back().size += static_cast<off_t>(piece.size());
    if (!piece.empty()) batches.back().pieces.push_back(std::move(piece));
  }
  return batches;
}

void write_batch(const OpenFile& file, const Batch& batch, bool can_seek, const std::string& path) {
  require_not_interrupted();
  std::vector<Bytes> held;
  std::vector<iovec> vectors;
  for (const Bytes& piece : batch.pieces) {
    held.push_back(piece.peek(0, piece.size()));
    vectors.push_back({const_cast<std::byte*>(held.back().data()), piece.size()});
  }
  off_t offset = batch.offset;
  for (std::span<iovec> rest = vectors; !rest.empty();) {
    const auto count = static_cast<int>(rest.size());
    const ssize_t written =
        can_seek ? ::pwritev(file.number(), rest.data(), count, offset) : ::writev(file.number(), rest.data(), count);
    if (written < 0 && errno != EINTR) throw os::file_failure(path, "write");
    auto done = static_cast<std::size_t>(std::max<ssize_t>(written, 0));
    offset += static_cast<off_t>(done);
    for (; !rest.empty() && done >= rest.front().iov_len; rest = rest.subspan(1)) done -= rest.front().iov_len;
    if (done > 0) rest.front() = {static_cast<std::byte*>(rest.front().iov_base) + done, rest.front().iov_len - done};
  }
}

/// Deferred parts are computed as they are written, and in a regular file one thread computes while another writes.
void write_parts(OpenFile& file, const std::vector<Bytes>& parts, const std::string& path) {
  const std::vector<Batch> batches = batches_of(parts);
  if (struct stat status{}; ::fstat(file.number(), &status) == 0 && S_ISREG(status.st_mode)) {
    os::reserve_blocks(file.number(), batches.back().offset + batches.back().size);
    parallel_for(std::ssize(batches), [&](std::int64_t i) { write_batch(file, batches[i], true, path); });
  } else {
    for (const Batch& batch : batches) write_batch(file, batch, false, path);
  }
  if (!file.close()) throw os::file_failure(path, "write");
}

}  // namespace

Bytes read_file(const std::string& path) {
  const OpenFile file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.number() < 0 || ::fstat(file.number(), &status) != 0) throw os::file_failure(path, "read");
  if (S_ISDIR(status.st_mode)) throw error("this is a folder, not a file").in(path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) {
    return os::read_stream(path, [&](std::span<char> chunk) {
      while (true) {
        if (const ssize_t count = ::read(file.number(), chunk.data(), chunk.size()); count >= 0)
          return static_cast<std::size_t>(count);
        if (errno != EINTR) throw os::file_failure(path, "read");
      }
    });
  }

  const auto size = static_cast<std::size_t>(status.st_size);
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED) throw os::file_failure(path, "map");
  std::shared_ptr<void> mapping(start, [size](void* mapped) { ::munmap(mapped, size); });
  return {std::move(mapping), {static_cast<const std::byte*>(start), size}};
}

bool os::write_if_special(const OutputFile& output) {
  if (struct stat status{}; ::stat(output.path.c_str(), &status) != 0 || S_ISREG(status.st_mode)) return false;
  OpenFile file(::open(output.path.c_str(), O_WRONLY | O_CLOEXEC));
  if (file.number() < 0) throw file_failure(output.path, "write");
  write_parts(file, output.parts, output.path);
  return true;
}

bool os::write_draft(const std::string& name, const OutputFile& output) {
  OpenFile file(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.number() < 0 && errno == EEXIST) return false;
  if (file.number() < 0) throw file_failure(output.path, "write");
  if (struct stat old{}; ::stat(output.path.c_str(), &old) == 0) ::fchmod(file.number(), old.st_mode & 0777);
  write_parts(file, output.parts, output.path);
  return true;
}

}  // namespace rewrite
