#include "serialize/pte/named_data.hpp"

#include <array>
#include <cstring>

#include "ptd_generated.h"
#include "serialize/pte/container.hpp"

namespace rewrite {
namespace {

/// Spliced in after the FlatBuffer's root offset and identifier.
struct DataFileHeader {
  static constexpr std::size_t kOffset = 8;

  std::array<char, 4> magic{'F', 'H', '0', '1'};
  std::uint32_t length = 0;
  std::uint64_t tables_start = 0;
  std::uint64_t tables_bytes = 0;
  std::uint64_t segments_start = 0;
  std::uint64_t segments_bytes = 0;
};

DataFileHeader data_file_header(const Bytes& file) {
  DataFileHeader header;
  if (file.size() >= DataFileHeader::kOffset + sizeof(header) &&
      pte::data_schema::DataFileBufferHasIdentifier(file.data())) {
    std::memcpy(&header, file.data() + DataFileHeader::kOffset, sizeof(header));
    if (header.magic == DataFileHeader().magic) return header;
  }
  throw error("this is not a .ptd file of the format {}, or it is cut short", pte::data_schema::DataFileIdentifier());
}

const pte::data_schema::DataFile& data_file_tables(const Bytes& file, const DataFileHeader& header) {
  (void)pte::part_of(file, header.tables_start, header.tables_bytes, "the list of data");
  // The tables' offsets count from the start of the file.
  const std::uint64_t end = header.tables_start + header.tables_bytes;
  if (end >= FLATBUFFERS_MAX_BUFFER_SIZE) throw error("its list of data is past the limit of 2 GiB");
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(file.data()), end);
  if (!pte::data_schema::VerifyDataFileBuffer(verifier))
    throw error("the file is cut short or damaged: its tables don't verify");
  return *pte::data_schema::GetDataFile(file.data());
}

}  // namespace

void NamedDataTable::add_pte(const Bytes& file) {
  const pte::Container container(files_.emplace_back(aligned_buffer(file)));
  for (const auto& [key, data] : container.named_data()) add(key, data);
}

void NamedDataTable::add_ptd(const Bytes& file) {
  const Bytes& kept = files_.emplace_back(aligned_buffer(file));
  const DataFileHeader header = data_file_header(kept);
  const pte::data_schema::DataFile& tables = data_file_tables(kept, header);
  const Bytes segments = pte::part_of(kept, header.segments_start, header.segments_bytes, "the data");
  for (std::uint32_t i = 0; i < pte::size_of(tables.entries()); ++i) {
    const pte::data_schema::Entry& entry = *tables.entries()->Get(i);
    const pte::data_schema::Segment& place = *pte::item_of(tables.segments(), entry.segment(), "segment");
    add(pte::text_of(entry.key()), pte::part_of(segments, place.offset(), place.size(), "a segment"));
  }
}

const Bytes& NamedDataTable::at(std::string_view key) const {
  const auto found = entries_.find(key);
  if (found != entries_.end()) return found->second;
  throw error("the data `{}` is in another file", printable(key))
      .with_help("give each .ptd file that was written with the program, as --data FILE.ptd");
}

void NamedDataTable::add(std::string_view key, const Bytes& data) {
  const auto [entry, is_new] = entries_.try_emplace(key, data);
  if (!is_new && entry->second != data) throw error("the data `{}` is given twice, and differs", printable(key));
}

}  // namespace rewrite
