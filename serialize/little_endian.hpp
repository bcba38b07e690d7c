// Reading and writing the fields of binary formats.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "ir/support/diagnostic.hpp"

namespace rewrite {

static_assert(std::endian::native == std::endian::little, "tensors are mapped from little-endian files");

/// Takes fields from the front of some bytes, and throws an `Error` instead of reading past their end.
class FieldReader {
 public:
  /// `subject` names the bytes in that error.
  FieldReader(std::string_view bytes, std::string_view subject) : rest_(bytes), subject_(subject) {}

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) throw error("{} is cut short", subject_);
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  template <typename T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));  // NOLINT(bugprone-suspicious-stringview-data-usage)
    return value;
  }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  std::string_view subject_;
};

/// Appends the low `sizeof(T)` bytes of `value`.
template <typename T>
void append_field(std::string& bytes, std::uint64_t value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

}  // namespace rewrite
