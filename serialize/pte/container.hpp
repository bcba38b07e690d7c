// A verified `.pte` file: its tables, and the data that they point to.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/support/bytes.hpp"
#include "ir/support/diagnostic.hpp"
#include "pte_generated.h"
#include "serialize/alignment.hpp"

namespace rewrite::pte {

/// A FlatBuffer may leave out any field, so these take null.
template <typename T>
[[nodiscard]] const T& required(const T* field, std::string_view what) {
  if (field == nullptr) throw error("the file lacks {}", what);
  return *field;
}

template <typename T>
[[nodiscard]] std::uint32_t size_of(const flatbuffers::Vector<T>* items) {
  return items == nullptr ? 0 : items->size();
}

template <typename T>
[[nodiscard]] const flatbuffers::Vector<T>& items_of(const flatbuffers::Vector<T>* items, std::string_view what) {
  return sizeof(T) == sizeof(std::uint64_t) ? with_aligned_items(&required(items, what)) : required(items, what);
}

template <typename T>
[[nodiscard]] auto item_of(const flatbuffers::Vector<T>* items, std::int64_t index, std::string_view what) {
  if (index < 0 || index >= size_of(items)) throw error("there is no {} {}", what, index);
  return items_of(items, what).Get(static_cast<std::uint32_t>(index));
}

/// Of a string or a vector of bytes.
template <typename T>
[[nodiscard]] std::string_view text_of(const flatbuffers::Vector<T>* bytes) {
  static_assert(sizeof(T) == 1);
  return bytes == nullptr ? "" : std::string_view(reinterpret_cast<const char*>(bytes->Data()), bytes->size());
}

/// Throws if it lies outside. `what` is for the message.
[[nodiscard]] Bytes part_of(const Bytes& whole, std::uint64_t offset, std::uint64_t length, std::string_view what);

class Container {
 public:
  /// Throws unless the header and the FlatBuffer are sound.
  explicit Container(const Bytes& file);

  [[nodiscard]] std::vector<const schema::Method*> methods() const;
  /// Without a name it is `forward`, or else the first.
  [[nodiscard]] const schema::Method& method(std::string_view name = {}) const;
  [[nodiscard]] Bytes payload(const schema::Backend& backend) const;
  /// The contents of a constant, or the initial contents of state.
  [[nodiscard]] Bytes contents(const schema::TensorValue& tensor, std::uint64_t bytes) const;
  /// Each key, which lies in the file, with its data.
  [[nodiscard]] std::vector<std::pair<std::string_view, Bytes>> named_data() const;

 private:
  [[nodiscard]] Bytes segment(std::uint32_t index) const;
  [[nodiscard]] Bytes blob(const schema::Blob& blob) const;

  Bytes file_;
  Bytes segments_;
  const schema::File* root_ = nullptr;
};

}  // namespace rewrite::pte
