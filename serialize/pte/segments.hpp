// The bulk data that follows the FlatBuffer in a `.pte`, gathered without copying it.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "ir/support/bytes.hpp"

namespace rewrite::pte {

constexpr std::uint64_t kTensorAlignment = 16;
constexpr std::uint64_t kSegmentAlignment = 128;

/// A run of bytes, held as its parts.
class Parts {
 public:
  /// Each pads with zeros up to a multiple of `alignment`, appends, and returns the offset of what it appended.
  std::uint64_t append(const Bytes& bytes, std::uint64_t alignment);
  std::uint64_t append(const Parts& other, std::uint64_t alignment);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const std::vector<Bytes>& parts() const { return parts_; }

 private:
  std::vector<Bytes> parts_;
  std::uint64_t size_ = 0;
};

struct Fingerprint {
  std::size_t operator()(const Bytes& bytes) const { return bytes.fingerprint(); }
};

/// A segment of tensor data, in which equal contents are stored once.
class TensorSegment {
 public:
  /// The index of the contents among `offsets`.
  std::uint32_t add(const Bytes& contents);

  [[nodiscard]] const Parts& data() const { return data_; }
  [[nodiscard]] const std::vector<std::uint64_t>& offsets() const { return offsets_; }

 private:
  Parts data_;
  std::vector<std::uint64_t> offsets_{0};  ///< index 0 stands for no data
  std::unordered_map<Bytes, std::uint32_t, Fingerprint> indices_;
};

}  // namespace rewrite::pte
