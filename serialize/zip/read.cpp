#include <algorithm>
#include <memory>
#include <new>

#include <zlib.h>

#include "ir/tensor.hpp"
#include "serialize/little_endian.hpp"
#include "serialize/within.hpp"
#include "serialize/zip/records.hpp"
#include "serialize/zip/zip.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kEndSize = 22;
constexpr std::size_t kLocatorSize = 20;
constexpr std::uint16_t kEncrypted = 1;

/// The fields of the record at `offset`, after its signature.
FieldReader record_at(std::string_view bytes, std::uint64_t offset, std::string_view signature) {
  FieldReader record(bytes, "the zip archive");
  record.take(offset);
  if (record.take(signature.size()) != signature) throw error("the zip archive is damaged: a record is missing");
  return record;
}

/// Only a comment may follow the end record. One that is further from the end belongs to an archive inside this one.
std::size_t find_end_record(std::string_view bytes) {
  for (std::size_t comment = 0; comment <= UINT16_MAX && comment + kEndSize <= bytes.size(); ++comment) {
    const std::size_t offset = bytes.size() - kEndSize - comment;
    if (!bytes.substr(offset).starts_with(zip::kEnd)) continue;
    if (record_at(bytes, offset + kEndSize - 2, "").read<std::uint16_t>() == comment) return offset;
  }
  throw error("the file is cut short: its zip directory is missing").with_help("copy or save it again");
}

/// The entries of the central directory. Its count of them is not needed, and overflows in some writers.
std::string_view find_directory(std::string_view bytes) {
  std::size_t end = find_end_record(bytes);
  std::uint64_t size = 0;
  std::uint64_t offset = 0;
  if (end >= kLocatorSize && bytes.substr(end - kLocatorSize).starts_with(zip::kEnd64Locator)) {
    end = record_at(bytes, end - kLocatorSize + 8, "").read<std::uint64_t>();
    FieldReader record = record_at(bytes, end, zip::kEnd64);
    record.take(36);  // its size, versions, disk numbers and counts
    size = record.read<std::uint64_t>();
    offset = record.read<std::uint64_t>();
  } else {
    FieldReader record = record_at(bytes, end, zip::kEnd);
    record.take(8);  // disk numbers and counts
    size = record.read<std::uint32_t>();
    offset = record.read<std::uint32_t>();
  }
  return record_at(bytes.substr(0, end), offset, "").take(size);
}

void read_overflowed_values(std::string_view extra, ZipArchive::Entry& entry) {
  for (FieldReader fields(extra, "a zip entry"); fields.rest().size() >= 4;) {
    const auto id = fields.read<std::uint16_t>();
    FieldReader field(fields.take(fields.read<std::uint16_t>()), "a zip entry");
    if (id != zip::kZip64Field) continue;
    for (std::uint64_t* value : {&entry.size, &entry.packed_size, &entry.header_offset}) {
      if (*value == zip::kOverflowed) *value = field.read<std::uint64_t>();
    }
  }
}

std::pair<std::string, ZipArchive::Entry> read_entry(FieldReader& directory) {
  if (directory.take(4) != zip::kDirectoryEntry) throw error("the zip archive's directory is damaged");
  ZipArchive::Entry entry{};
  directory.take(4);  // versions
  entry.flags = directory.read<std::uint16_t>();
  entry.method = directory.read<std::uint16_t>();
  directory.take(4);  // time and date
  entry.crc = directory.read<std::uint32_t>();
  entry.packed_size = directory.read<std::uint32_t>();
  entry.size = directory.read<std::uint32_t>();
  const auto name_size = directory.read<std::uint16_t>();
  const auto extra_size = directory.read<std::uint16_t>();
  const auto comment_size = directory.read<std::uint16_t>();
  directory.take(8);  // disk number and attributes
  entry.header_offset = directory.read<std::uint32_t>();
  std::string name(directory.take(name_size));
  std::replace(name.begin(), name.end(), '\\', '/');  // as some Windows tools write it
  read_overflowed_values(directory.take(extra_size), entry);
  directory.take(comment_size);
  return {std::move(name), entry};
}

bool is_clutter(std::string_view name) {
  return name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
}

Bytes inflated(const Bytes& packed, std::uint64_t size) {
  Tensor buffer = Tensor::allocate(Type(DType::U8, {static_cast<std::int64_t>(size)}));
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(packed.data()));
  stream.next_out = buffer.mutable_data<Bytef>().data();
  int status = Z_OK;
  // zlib takes at most 4 GiB at a time, and on Windows its own totals count no further.
  const Bytef* const input_end = stream.next_in + packed.size();
  const Bytef* const output_end = stream.next_out + size;
  while (status == Z_OK) {
    stream.avail_in = static_cast<uInt>(std::min<std::uint64_t>(input_end - stream.next_in, UINT32_MAX));
    stream.avail_out = static_cast<uInt>(std::min<std::uint64_t>(output_end - stream.next_out, UINT32_MAX));
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (status != Z_STREAM_END || stream.next_out != output_end) throw error("its compressed data is damaged");
  return buffer.bytes();
}

}  // namespace

bool is_zip(const Bytes& bytes) {
  return bytes.text().starts_with(zip::kLocalHeader) || bytes.text().starts_with(zip::kEnd);
}

ZipArchive::ZipArchive(Bytes bytes, std::uint64_t limit) : bytes_(std::move(bytes)) {
  if (!is_zip(bytes_)) throw error("this is not a zip archive");
  // Stored entries count too, since any number of them may claim the same bytes.
  std::uint64_t room = limit;
  for (FieldReader directory(find_directory(bytes_.text()), "the zip directory"); !directory.rest().empty();) {
    auto [name, entry] = read_entry(directory);
    if (is_clutter(name)) continue;
    if (entry.size > room) {
      throw error("the archive expands past the limit of {} MiB for a file of its size", limit >> 20)
          .with_help("save it without compression");
    }
    room -= entry.size;
    // A tool that updates an archive may append the new version of a file.
    if (entries_.insert_or_assign(name, entry).second) names_.push_back(std::move(name));
  }
}

/// Of the local header, only the lengths can be trusted: writers that stream leave the rest empty.
Bytes ZipArchive::packed_data(const Entry& entry) const {
  FieldReader header = record_at(bytes_.text(), entry.header_offset, zip::kLocalHeader);
  header.take(22);
  const std::size_t name_size = header.read<std::uint16_t>();
  header.take(name_size + header.read<std::uint16_t>());
  const std::size_t offset = bytes_.size() - header.rest().size();
  return bytes_.slice(offset, header.take(entry.packed_size).size());
}

Bytes ZipArchive::read(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) throw error("the archive has no `{}`", name);
  const Entry& entry = found->second;
  try {
    if ((entry.flags & kEncrypted) != 0) throw error("it is encrypted");
    if (entry.method != zip::kStored && entry.method != zip::kDeflated) {
      throw error("it is compressed by method {}, and only deflate is supported", entry.method);
    }
    Bytes content = entry.method == zip::kStored ? packed_data(entry) : inflated(packed_data(entry), entry.size);
    // PyTorch can be told to skip the sum, and then writes zero.
    if (content.size() != entry.size || (entry.crc != 0 && zip::crc_of(content) != entry.crc)) {
      throw error("it is damaged: its checksum is wrong");
    }
    return content;
  } catch (const Error& failure) {
    throw within(fmt::format("cannot read `{}`", name), failure);
  }
}

}  // namespace rewrite
