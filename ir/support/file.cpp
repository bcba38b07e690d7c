#include "ir/support/file.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  [[nodiscard]] int number() const { return number_; }
  /// Some file systems report a failed write only here.
  bool close() { return ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

Error system_failure(const std::string& path, std::string_view action) {
  return error("cannot {} the file: {}", action, std::strerror(errno)).in(path);
}

Bytes read_stream(const Descriptor& file, const std::string& path) {
  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (const ssize_t count = ::read(file.number(), chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) throw system_failure(path, "read");
    if (count > 0) content.append(chunk.data(), static_cast<std::size_t>(count));
  }
  return Bytes(std::move(content));
}

void write_parts(Descriptor& file, const std::vector<Bytes>& parts, const std::string& path) {
  for (const Bytes& part : parts) {
    for (std::span<const std::byte> rest = part.span(); !rest.empty();) {
      const ssize_t count = ::write(file.number(), rest.data(), rest.size());
      if (count < 0 && errno != EINTR) throw system_failure(path, "write");
      if (count > 0) rest = rest.subspan(static_cast<std::size_t>(count));
    }
  }
  if (!file.close()) throw system_failure(path, "write");
}

}  // namespace

Bytes read_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.number() < 0 || ::fstat(file.number(), &status) != 0) throw system_failure(path, "read");
  if (S_ISDIR(status.st_mode)) throw error("this is a folder, not a file").in(path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return read_stream(file, path);

  const auto size = static_cast<std::size_t>(status.st_size);
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED) throw system_failure(path, "map");
  std::shared_ptr<void> mapping(start, [size](void* mapped) { ::munmap(mapped, size); });
  return {std::move(mapping), {static_cast<const std::byte*>(start), size}};
}

void write_file(const std::string& path, const std::vector<Bytes>& parts) {
  // Renaming over a device or a pipe would replace it.
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.number() < 0) throw system_failure(path, "write");
    write_parts(file, parts, path);
    return;
  }

  // Through a symbolic link, the file that it names is the one to replace.
  std::error_code unresolved;
  std::filesystem::path destination = std::filesystem::canonical(path, unresolved);
  if (unresolved) destination = path;
  static std::atomic<unsigned> serial;
  const std::string draft = destination.parent_path() / fmt::format(".rewrite-{}-{}.tmp", ::getpid(), serial++);
  Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.number() < 0) throw system_failure(path, "write");
  try {
    write_parts(file, parts, path);
    if (::rename(draft.c_str(), destination.c_str()) != 0) throw system_failure(path, "write");
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
}

void write_file(const std::string& path, std::string content) {
  write_file(path, std::vector<Bytes>{Bytes(std::move(content))});
}

std::string extension_of(std::string_view path) {
  std::string extension = std::filesystem::path(path).extension();
  std::transform(extension.begin(), extension.end(), extension.begin(),
                 [](unsigned char c) { return std::tolower(c); });
  return extension;
}

}  // namespace rewrite
