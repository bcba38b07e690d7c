// How our ops and tensors are spelled in a TOSA file. The reader and the writer both follow this.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/op.hpp"
#include "ir/tensor.hpp"
#include "tosa_generated.h"

namespace rewrite::tosa_file {

/// One input of an operator in the file, and the parameter of our op that it stands for.
struct Slot {
  enum class Kind : std::uint8_t {
    Operand,  ///< a tensor, or all of a list of them
    Sizes,    ///< a shape value
    Padding,  ///< a shape value that pairs up `before` and `after`
    // The rest are constant tensors of rank 1, named after their dtype.
    LikeFirst,
    LikeSecond,
    LikeResult,
    Int8,
    Multiplier,
  };
  Kind kind;
  std::string_view param;
};

struct Encoding {
  const OpDef* op;
  Opcode opcode;
  std::vector<Slot> slots;
};

/// Null for an op that the other side lacks.
[[nodiscard]] const Encoding* encoding_of(const OpDef& op);
[[nodiscard]] const Encoding* encoding_of(Opcode opcode);

/// The dtype of the constant in a slot that holds a tensor.
[[nodiscard]] DType constant_dtype(Slot::Kind kind, std::span<const Type> operands, Type result);

/// The file has no unsigned types: u8 is `I8`. Each throws for a type that the other side lacks.
[[nodiscard]] Element element_of(DType dtype);
[[nodiscard]] DType dtype_of(Element element);

/// A tensor's data as the file holds it, and back. Only i48 is copied.
[[nodiscard]] Bytes packed(const Tensor& tensor);
[[nodiscard]] Tensor unpacked(Type type, const Bytes& data);

/// `before[0], after[0], before[1]...`, and back: every other entry, from `first`.
[[nodiscard]] Shape interleaved(const Shape& before, const Shape& after);
[[nodiscard]] Shape alternate_entries(const Shape& pairs, std::size_t first);

}  // namespace rewrite::tosa_file
