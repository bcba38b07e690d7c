// Typed indices into a graph's flat stores.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace rewrite {

template <typename Tag>
struct Id {
  static constexpr std::uint32_t kNone = UINT32_MAX;
  std::uint32_t index = kNone;

  [[nodiscard]] explicit operator bool() const { return index != kNone; }
  friend auto operator<=>(Id, Id) = default;
};

using NodeId = Id<struct NodeTag>;
using ValueId = Id<struct ValueTag>;
using OriginId = Id<struct OriginTag>;

/// A side table with an entry for every id. It grows with the graph; a new entry is `T{}`.
template <typename Key, typename T>
class IdMap {
 public:
  /// A reference is valid until a higher id is first looked up.
  typename std::vector<T>::reference operator[](Key key) {
    if (key.index >= entries_.size()) entries_.resize(std::size_t{key.index} + 1 + (entries_.size() / 4));
    return entries_[key.index];
  }
  [[nodiscard]] T get(Key key) const { return key.index < entries_.size() ? entries_[key.index] : T{}; }

 private:
  std::vector<T> entries_;
};

}  // namespace rewrite
