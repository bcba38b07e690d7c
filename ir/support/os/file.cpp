#include "ir/support/os/file.hpp"

#include <array>
#include <cerrno>
#include <filesystem>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ir/support/os/open_file.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

/// A stream is held in memory, and may never end.
constexpr std::size_t kLongestStream = std::size_t{1} << 29;

Bytes read_stream(const OpenFile& file, const std::string& path) {
  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (const ssize_t count = ::read(file.number(), chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) throw system_failure(path, "read");
    if (count < 0) continue;
    if (content.size() + static_cast<std::size_t>(count) > kLongestStream) {
      throw error("this pipe or device gives more than the limit of 512 MiB").in(path).with_help("save it to a file");
    }
    // Pages that are never written cost nothing, whereas doubling again and again would touch twice as many.
    if (content.size() > kLongestStream / 16) content.reserve(kLongestStream);
    content.append(chunk.data(), static_cast<std::size_t>(count));
  }
  return Bytes(std::move(content));
}

}  // namespace

Bytes read_file(const std::string& path) {
  const OpenFile file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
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

std::string extension_of(std::string_view path) { return lower_case(std::filesystem::path(path).extension().native()); }

}  // namespace rewrite
