#include "serialize/pte/container.hpp"

#include <cstring>

#include "ir/support/words.hpp"
#include "serialize/pte/format.hpp"
#include "serialize/pte/pte.hpp"

namespace rewrite {

bool is_pte(const Bytes& file) {
  // Any version, so that a newer file is refused as such.
  const auto is_digit = [&](std::size_t at) { return file.text()[at] >= '0' && file.text()[at] <= '9'; };
  return file.size() >= pte::ExtendedHeader::kOffset && file.text().substr(4, 2) == "ET" && is_digit(6) && is_digit(7);
}

namespace pte {
namespace {

/// A file without one is all FlatBuffer.
ExtendedHeader header_of(const Bytes& file) {
  ExtendedHeader header;
  if (file.size() >= ExtendedHeader::kOffset + sizeof(header)) {
    std::memcpy(&header, file.data() + ExtendedHeader::kOffset, sizeof(header));
    if (header.magic == ExtendedHeader().magic) return header;
  }
  return {.flatbuffer_bytes = file.size()};
}

}  // namespace

Bytes part_of(const Bytes& whole, std::uint64_t offset, std::uint64_t length, std::string_view what) {
  if (offset > whole.size() || length > whole.size() - offset) {
    throw error("the file is cut short or damaged: {} needs {} bytes at offset {} of {}", what, length, offset,
                whole.size());
  }
  return whole.slice(offset, length);
}

Container::Container(const Bytes& file) : file_(aligned_buffer(file)) {
  if (!is_pte(file_)) throw error("this is not an ExecuTorch program");
  if (!schema::FileBufferHasIdentifier(file_.data())) {
    throw error("its format is {}, but only {} is supported", file_.text().substr(4, 4), schema::FileIdentifier());
  }
  const ExtendedHeader header = header_of(file_);
  const Bytes tables = part_of(file_, 0, header.flatbuffer_bytes, "the program");
  if (tables.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) throw error("its instructions are past the limit of 2 GiB");
  if (header.segments_start > 0) {
    segments_ = part_of(file_, header.segments_start, file_.size() - header.segments_start, "the data");
  }
  flatbuffers::Verifier::Options limits;
  limits.max_tables = static_cast<std::uint32_t>(tables.size());
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(tables.data()), tables.size(), limits);
  if (!schema::VerifyFileBuffer(verifier)) throw error("the file is cut short or damaged: its tables don't verify");
  root_ = schema::GetFile(tables.data());
}

std::vector<const schema::Method*> Container::methods() const {
  (void)item_of(root_->methods(), 0, "method");
  return {root_->methods()->begin(), root_->methods()->end()};
}

const schema::Method& Container::method(std::string_view name) const {
  const std::vector<const schema::Method*> all = methods();
  const auto name_of = [](const schema::Method* each) { return text_of(each->name()); };
  const auto found = std::ranges::find(all, name.empty() ? kForward : name, name_of);
  if (found != all.end()) return **found;
  if (name.empty()) return *all.front();
  throw error("it has no method `{}`", name).with_help("it has " + printable(joined(all, name_of)));
}

Bytes Container::payload(const schema::Backend& backend) const {
  const schema::PayloadPlace& place = required(backend.payload(), "a delegate's payload");
  return place.in_segment() ? segment(place.index())
                            : blob(*item_of(root_->inline_payloads(), place.index(), "payload"));
}

Bytes Container::contents(const schema::TensorValue& tensor, std::uint64_t bytes) const {
  const schema::TensorDirectory* directory =
      tensor.placement() != nullptr ? item_of(root_->state(), 0, "state segment") : root_->constants();
  if (directory == nullptr || size_of(directory->offsets()) == 0) {
    return part_of(blob(*item_of(root_->inline_constants(), tensor.data_index(), "constant")), 0, bytes, "a tensor");
  }
  const std::uint64_t offset = item_of(directory->offsets(), tensor.data_index(), "stored tensor");
  return part_of(segment(directory->segment()), offset, bytes, "a tensor");
}

std::vector<std::pair<std::string_view, Bytes>> Container::named_data() const {
  std::vector<std::pair<std::string_view, Bytes>> entries;
  for (std::uint32_t i = 0; i < size_of(root_->named_data()); ++i) {
    const schema::NamedSegment& entry = *root_->named_data()->Get(i);
    entries.emplace_back(text_of(entry.key()), segment(entry.segment()));
  }
  return entries;
}

Bytes Container::segment(std::uint32_t index) const {
  const schema::Segment& place = *item_of(root_->segments(), index, "segment");
  return part_of(segments_, place.offset(), place.size(), "a segment");
}

Bytes Container::blob(const schema::Blob& blob) const {
  const std::string_view data = text_of(blob.data());
  return data.empty() ? Bytes() : file_.slice(data.data() - file_.text().data(), data.size());
}

}  // namespace pte
}  // namespace rewrite
