// Builds the table of values that a `.pte` method's instructions refer to by index.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/attr_type.hpp"
#include "ir/type.hpp"
#include "pte_generated.h"

namespace rewrite::pte {

using ValueIndex = std::int32_t;

/// Where a tensor's data is: among the constants, in the arena, or in the arena with initial contents.
struct Storage {
  std::uint32_t data_index = 0;
  std::optional<std::int64_t> arena_offset;
};

class ValueWriter {
 public:
  explicit ValueWriter(flatbuffers::FlatBufferBuilder& builder) : builder_(builder) {}

  ValueIndex add_tensor(Type type, Storage storage, std::string_view name = {});
  /// Memory that holds a tensor of the type [batch, height, width, channels], with PyTorch's sizes.
  ValueIndex add_channels_last(Type stored, Storage storage);
  ValueIndex add_tensor_list(const std::vector<ValueIndex>& tensors);
  /// A kernel's argument, with `tensors` giving the index of each tensor in it. Equal literals share an index.
  ValueIndex add_argument(const Attr& argument, AttrType type, const IdMap<ValueId, ValueIndex>& tensors);
  /// Anything but a tensor or a list.
  ValueIndex add_scalar(const Attr& scalar);

  [[nodiscard]] const std::vector<flatbuffers::Offset<schema::Value>>& values() const { return values_; }

 private:
  struct AttrHash {
    std::size_t operator()(const Attr& attr) const { return attr.hash(); }
  };

  template <typename Content>
  ValueIndex add(flatbuffers::Offset<Content> content);
  ValueIndex add_tensor_in_order(Type type, const Shape& order, Storage storage, std::string_view name);
  ValueIndex add_new_scalar(const Attr& scalar);
  ValueIndex add_int_list(const Attr& list);
  ValueIndex add_list(const Attr& list, AttrType item, const IdMap<ValueId, ValueIndex>& tensors);

  flatbuffers::FlatBufferBuilder& builder_;
  std::vector<flatbuffers::Offset<schema::Value>> values_;
  std::unordered_map<Attr, ValueIndex, AttrHash> literals_;
};

}  // namespace rewrite::pte
