// Reading and writing files. None is mapped, since Windows then lets nobody replace or remove it.
#include <algorithm>
#include <utility>

#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>

#include "ir/support/os/paths.hpp"
#include "ir/support/os/signals.hpp"
#include "ir/support/os/system.hpp"
#include "ir/support/os/windows/wide.hpp"

namespace rewrite {
namespace {

/// The calls count in 32 bits, and network drives take less.
constexpr std::size_t kMostAtOnce = std::size_t{1} << 24;

class OpenFile {
 public:
  OpenFile(const std::string& path, int flags)
      : number_(::_wopen(os::wide(path).c_str(), flags | _O_BINARY | _O_NOINHERIT, _S_IREAD | _S_IWRITE)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (is_open()) ::_close(number_);
  }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] bool is_on_disk() const {
    return ::GetFileType(reinterpret_cast<HANDLE>(::_get_osfhandle(number_))) == FILE_TYPE_DISK;
  }
  [[nodiscard]] std::int64_t size() const { return ::_filelengthi64(number_); }

  std::size_t read_some(std::span<char> room, const std::string& path) const {
    const int count = ::_read(number_, room.data(), std::min(room.size(), kMostAtOnce));
    if (count < 0) throw os::file_failure(path, "read");
    return count;
  }

  void write_and_close(const OutputFile& output) {
    for (const Bytes& piece : Bytes::joined(output.parts).pieces()) {
      const Bytes held = piece.peek(0, piece.size());
      for (std::string_view rest = held.text(); !rest.empty();) {
        require_not_interrupted();
        const int count = ::_write(number_, rest.data(), std::min(rest.size(), kMostAtOnce));
        if (count <= 0) throw os::file_failure(output.path, "write");
        rest.remove_prefix(count);
      }
    }
    if (::_close(std::exchange(number_, -1)) != 0) throw os::file_failure(output.path, "write");
  }

 private:
  int number_;
};

}  // namespace

Bytes read_file(const std::string& path) {
  if (is_folder(path)) throw error("this is a folder, not a file").in(path);
  const OpenFile file(path, _O_RDONLY);
  if (!file.is_open()) throw os::file_failure(path, "read");
  const std::int64_t size = file.is_on_disk() ? file.size() : 0;
  if (size <= 0) return os::read_stream(path, [&](std::span<char> chunk) { return file.read_some(chunk, path); });

  Bytes whole = Bytes::allocate(size);
  for (std::span<char> rest(const_cast<char*>(whole.text().data()), whole.size()); !rest.empty();) {
    const std::size_t count = file.read_some(rest, path);
    if (count == 0) throw error("the file was cut short while it was being read").in(path);
    rest = rest.subspan(count);
  }
  return whole;
}

bool os::write_if_special(const OutputFile& output) {
  OpenFile file(output.path, _O_WRONLY);
  // A folder, a file that may not be written, or one that another program holds: renaming over it would fail too.
  if (!file.is_open() && errno == EACCES) throw file_failure(output.path, "write");
  if (!file.is_open() || file.is_on_disk()) return false;
  file.write_and_close(output);
  return true;
}

bool os::write_draft(const std::string& name, const OutputFile& output) {
  OpenFile file(name, _O_WRONLY | _O_CREAT | _O_EXCL);
  if (!file.is_open() && errno == EEXIST) return false;
  if (!file.is_open()) throw file_failure(output.path, "write");
  file.write_and_close(output);
  return true;
}

}  // namespace rewrite
