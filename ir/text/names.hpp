// The names of the values in a graph's text, of which there may be millions.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/ids.hpp"
#include "ir/support/store.hpp"

namespace rewrite {

/// It keeps views of the names, so their text must outlive it.
class Names {
 public:
  /// No id if the name is not defined.
  [[nodiscard]] ValueId find(std::string_view name) const;
  /// Returns false if the name is taken.
  bool define(std::string_view name, ValueId value);
  [[nodiscard]] std::vector<std::string_view> all() const;

 private:
  struct Entry {
    const char* start;
    std::uint32_t length;
    ValueId value;
    [[nodiscard]] std::string_view name() const { return {start, length}; }
  };
  struct Slot {
    std::uint32_t hash = 0;
    Id<Entry> entry;
  };

  [[nodiscard]] std::size_t slot_of(std::string_view name, std::uint32_t hash) const;
  void grow();

  Store<Entry> entries_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
};

}  // namespace rewrite
