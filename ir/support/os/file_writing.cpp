// Writing files whole or not at all.
#include <algorithm>
#include <atomic>
#include <climits>
#include <deque>
#include <filesystem>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "ir/support/os/file.hpp"
#include "ir/support/os/open_file.hpp"
#include "ir/support/os/parallel.hpp"
#include "ir/support/os/signals.hpp"

namespace rewrite {
namespace {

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
    if (written < 0 && errno != EINTR) throw system_failure(path, "write");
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
    // Reserving the blocks at once is faster than page by page. Where that fails, the writes tell.
    (void)::fallocate(file.number(), 0, 0, batches.back().offset + batches.back().size);
    parallel_for(std::ssize(batches), [&](std::int64_t i) { write_batch(file, batches[i], true, path); });
  } else {
    for (const Batch& batch : batches) write_batch(file, batch, false, path);
  }
  if (!file.close()) throw system_failure(path, "write");
}

/// Renaming over a device or a pipe would replace it, so these are written in place.
bool write_if_special(const OutputFile& output) {
  if (struct stat status{}; ::stat(output.path.c_str(), &status) != 0 || S_ISREG(status.st_mode)) return false;
  OpenFile file(::open(output.path.c_str(), O_WRONLY | O_CLOEXEC));
  if (file.number() < 0) throw system_failure(output.path, "write");
  write_parts(file, output.parts, output.path);
  return true;
}

/// A hidden file beside the one that it is to replace. It goes unless it is published.
class Draft {
 public:
  explicit Draft(const std::string& path) : path_(path) {
    // Through a symbolic link, the file that it names is the one to replace.
    std::error_code unresolved;
    destination_ = std::filesystem::canonical(path, unresolved);
    if (unresolved) destination_ = path;
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!name_.empty()) ::unlink(name_.c_str());
  }

  void write(const std::vector<Bytes>& parts) {
    OpenFile file(create());
    if (struct stat old{}; ::stat(destination_.c_str(), &old) == 0) ::fchmod(file.number(), old.st_mode & ACCESSPERMS);
    write_parts(file, parts, path_);
  }

  void publish() {
    if (::rename(name_.c_str(), destination_.c_str()) != 0) throw system_failure(path_, "write");
    name_.clear();
  }

 private:
  /// A name may be taken: processes in different containers have the same ids, and a killed one leaves its draft.
  int create() {
    static std::atomic<unsigned> serial;
    while (true) {
      std::string name = destination_.parent_path() / fmt::format(".rewrite-{}-{}.tmp", ::getpid(), serial++);
      if (const int number = ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666); number >= 0) {
        name_ = std::move(name);
        return number;
      }
      if (errno != EEXIST) throw system_failure(path_, "write");
    }
  }

  std::string path_;
  std::filesystem::path destination_;
  std::string name_;
};

}  // namespace

void write_files(const std::vector<OutputFile>& files) {
  // These come first because they may block, and an interruption should then take effect at once.
  std::vector<const OutputFile*> regular;
  for (const OutputFile& file : files) {
    if (!write_if_special(file)) regular.push_back(&file);
  }
  const DeferredSignals signals;
  std::deque<Draft> drafts;
  for (const OutputFile* file : regular) drafts.emplace_back(file->path).write(file->parts);
  require_not_interrupted();
  for (Draft& draft : drafts) draft.publish();
}

void write_file(const std::string& path, const std::vector<Bytes>& parts) { write_files({{path, parts}}); }

void write_file(const std::string& path, std::string content) {
  write_file(path, std::vector<Bytes>{Bytes(std::move(content))});
}

}  // namespace rewrite
