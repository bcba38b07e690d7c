// Zip archives, the container of .pt2 and .npz files.
//
// libzip can only copy an entry out, and loads OpenSSL at start-up. Weights must stay mapped, so the directory is read
// here; zlib inflates, and libdeflate sums.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/support/bytes.hpp"

namespace rewrite {

/// How many bytes a file of this size may unpack to: 512 MiB, and 16 times its size.
[[nodiscard]] constexpr std::uint64_t expansion_limit(std::uint64_t file_size) {
  return (std::uint64_t{512} << 20) + (16 * file_size);
}

/// Whether the bytes begin as an archive does.
[[nodiscard]] bool is_zip(const Bytes& bytes);

/// Its errors have no place; the caller knows the file's name.
class ZipArchive {
 public:
  explicit ZipArchive(const Bytes& bytes) : ZipArchive(bytes, expansion_limit(bytes.size())) {}
  /// Throws if the entries add up to more than `limit` bytes. An archive inside another should get no new allowance.
  ZipArchive(Bytes bytes, std::uint64_t limit);

  /// In the archive's order, without folders and the files that macOS adds.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool contains(std::string_view name) const { return entries_.contains(name); }
  /// Checks the entry's CRC. A stored entry shares the archive's bytes; a compressed one is inflated on each call.
  [[nodiscard]] Bytes read(std::string_view name) const;

  /// What the directory says of one file.
  struct Entry {
    std::uint16_t flags;
    std::uint16_t method;
    std::uint32_t crc;
    std::uint64_t packed_size;
    std::uint64_t size;
    std::uint64_t header_offset;
  };

 private:
  [[nodiscard]] Bytes packed_data(const Entry& entry) const;

  Bytes bytes_;
  std::vector<std::string> names_;
  std::map<std::string, Entry, std::less<>> entries_;
};

struct ZipMember {
  std::string name;
  Bytes content;
};

/// Stores the members uncompressed, each at a multiple of 64 bytes, with a fixed date. It shares their bytes.
[[nodiscard]] Bytes write_zip(const std::vector<ZipMember>& members);

}  // namespace rewrite
