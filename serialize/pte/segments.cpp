#include "serialize/pte/segments.hpp"

#include "ir/support/checked.hpp"

namespace rewrite::pte {

std::uint64_t Parts::append(const Bytes& bytes, std::uint64_t alignment) {
  static const Bytes zeros(std::string(kSegmentAlignment, '\0'));
  const std::uint64_t offset = aligned(size_, alignment);
  if (offset > size_) parts_.push_back(zeros.slice(0, offset - size_));
  if (!bytes.empty()) parts_.push_back(bytes);
  size_ = offset + bytes.size();
  return offset;
}

std::uint64_t Parts::append(const Parts& other, std::uint64_t alignment) {
  const std::uint64_t offset = append(Bytes(), alignment);
  parts_.insert(parts_.end(), other.parts_.begin(), other.parts_.end());
  size_ += other.size_;
  return offset;
}

std::uint32_t TensorSegment::add(const Bytes& contents) {
  const auto [entry, is_new] = indices_.emplace(contents, offsets_.size());
  if (is_new) offsets_.push_back(data_.append(contents, kTensorAlignment));
  return entry->second;
}

}  // namespace rewrite::pte
