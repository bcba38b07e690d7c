#include <algorithm>

#include "serialize/little_endian.hpp"
#include "serialize/zip/records.hpp"
#include "serialize/zip/zip.hpp"

namespace rewrite {
namespace {

using std::uint16_t;
using std::uint32_t;
using std::uint64_t;

constexpr uint16_t kVersionWithZip64 = 45;
constexpr uint16_t kUtf8Names = 0x800;
constexpr uint16_t kFirstOf1980 = 0x21;
constexpr uint16_t kPaddingField = 0x4246;
constexpr std::size_t kLocalHeaderSize = 30;
constexpr std::size_t kAlignment = 64;

/// The extra field for those of `values` that overflow 32 bits, or nothing if none does.
std::string zip64_field(std::initializer_list<uint64_t> values) {
  std::string content;
  for (const uint64_t value : values) {
    if (value >= zip::kOverflowed) append_field<uint64_t>(content, value);
  }
  if (content.empty()) return content;
  std::string field;
  append_field<uint16_t>(field, zip::kZip64Field);
  append_field<uint16_t>(field, content.size());
  return field + content;
}

/// An extra field that reaches from `offset` to a multiple of the alignment.
std::string padding_field(std::size_t offset) {
  const std::size_t size = (kAlignment - ((offset + 4) % kAlignment)) % kAlignment;
  std::string field;
  append_field<uint16_t>(field, kPaddingField);
  append_field<uint16_t>(field, size);
  return field.append(size, '\0');
}

/// The fields that a local header and a directory entry share, up to the size of the extra fields.
std::string description_of(const ZipMember& member) {
  if (member.name.size() > UINT16_MAX) throw error("a name in a zip archive may have at most 65535 bytes");
  std::string fields;
  for (const uint16_t field : {kVersionWithZip64, kUtf8Names, zip::kStored, uint16_t{0}, kFirstOf1980}) {
    append_field<uint16_t>(fields, field);
  }
  const uint64_t size = std::min<uint64_t>(member.content.size(), zip::kOverflowed);
  for (const uint64_t field : {uint64_t{zip::crc_of(member.content)}, size, size})
    append_field<uint32_t>(fields, field);
  append_field<uint16_t>(fields, member.name.size());
  return fields;
}

/// Returns what goes before the member's content, at `offset` in the archive, and adds its entry to the directory.
std::string local_header(const ZipMember& member, uint64_t offset, std::string& directory) {
  const std::string description = description_of(member);
  const uint64_t size = member.content.size();

  std::string extra = zip64_field({size, size});
  extra += padding_field(offset + kLocalHeaderSize + member.name.size() + extra.size());
  std::string header = std::string(zip::kLocalHeader).append(description);
  append_field<uint16_t>(header, extra.size());
  header.append(member.name).append(extra);

  extra = zip64_field({size, size, offset});
  directory += zip::kDirectoryEntry;
  append_field<uint16_t>(directory, kVersionWithZip64);
  directory += description;
  append_field<uint16_t>(directory, extra.size());
  directory.append(10, '\0');  // comment size, disk number and attributes
  append_field<uint32_t>(directory, std::min(offset, zip::kOverflowed));
  directory.append(member.name).append(extra);
  return header;
}

/// The directory, which starts at `offset`, and the records that end the archive.
std::string ending(std::string text, uint64_t count, uint64_t offset) {
  const uint64_t size = text.size();
  if (count >= UINT16_MAX || offset + size >= zip::kOverflowed) {
    text += zip::kEnd64;
    append_field<uint64_t>(text, 44);  // the size of the rest of this record
    append_field<uint16_t>(text, kVersionWithZip64);
    append_field<uint16_t>(text, kVersionWithZip64);
    for (const uint64_t field : {uint64_t{0}, count, count, size, offset}) append_field<uint64_t>(text, field);
    text.append(zip::kEnd64Locator).append(4, '\0');
    append_field<uint64_t>(text, offset + size);
    append_field<uint32_t>(text, 1);  // disks
  }
  text.append(zip::kEnd).append(4, '\0');
  for (const uint64_t field : {count, count}) append_field<uint16_t>(text, std::min<uint64_t>(field, UINT16_MAX));
  for (const uint64_t field : {size, offset}) append_field<uint32_t>(text, std::min(field, zip::kOverflowed));
  text.append(2, '\0');  // comment size
  return text;
}

}  // namespace

Bytes write_zip(const std::vector<ZipMember>& members) {
  std::vector<Bytes> parts;
  std::string directory;
  uint64_t offset = 0;
  for (const ZipMember& member : members) {
    offset += parts.emplace_back(local_header(member, offset, directory)).size();
    offset += parts.emplace_back(member.content).size();
  }
  parts.emplace_back(ending(std::move(directory), members.size(), offset));
  return Bytes::joined(std::move(parts));
}

}  // namespace rewrite
