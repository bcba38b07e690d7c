// A .tflite file that has been verified, and the tensors in it. Every index is checked before it is followed.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "ir/support/diagnostic.hpp"
#include "ir/tensor.hpp"
#include "tflite_generated.h"

namespace rewrite::tflite_file {

constexpr std::uint32_t kFormatVersion = 3;

/// A list that is left out is empty.
template <typename Item>
[[nodiscard]] std::size_t count_of(const flatbuffers::Vector<Item>* list) {
  return list == nullptr ? 0 : list->size();
}

template <typename Table>
[[nodiscard]] const Table& entry_of(const flatbuffers::Vector<flatbuffers::Offset<Table>>* list, std::int64_t index,
                                    std::string_view what) {
  if (index < 0 || std::cmp_greater_equal(index, count_of(list)))
    throw error("the file is damaged: there is no {} {}", what, index);
  return *list->Get(static_cast<flatbuffers::uoffset_t>(index));
}

class ModelFile {
 public:
  explicit ModelFile(const Bytes& bytes);

  [[nodiscard]] const Model& model() const { return *GetModel(bytes_.data()); }
  [[nodiscard]] const Subgraph& subgraph(std::int64_t index) const {
    return entry_of(model().subgraphs(), index, "subgraph");
  }
  [[nodiscard]] const OperatorKind& kind_of(const Operator& op) const {
    return entry_of(model().kinds(), op.kind(), "kind of operator");
  }

  /// Parts of a file may be named any number of times, so all that is read is counted, and limited by the file's size.
  void spend(std::size_t items);
  [[nodiscard]] std::string text(const flatbuffers::String* string);
  [[nodiscard]] Shape numbers(const flatbuffers::Vector<std::int32_t>* list);

  /// 4-bit integers are widened to 8.
  [[nodiscard]] Type type_of(const Tensor& tensor);
  /// No tensor unless the file holds its elements.
  [[nodiscard]] rewrite::Tensor contents_of(const Tensor& tensor);
  /// None, `[scale, zero]`, or `[scales, zeros, axis]` if there are several.
  [[nodiscard]] Attr grid_of(const Tensor& tensor);

  [[nodiscard]] Bytes buffer(std::uint32_t index) const;

 private:
  Bytes bytes_;
  std::size_t items_left_;
};

[[nodiscard]] Opcode opcode_of(const OperatorKind& kind);

}  // namespace rewrite::tflite_file
