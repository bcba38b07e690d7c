// The ops that sums and products are made of.
#pragma once

#include <array>
#include <span>

#include "ir/op_table.hpp"
#include "patterns/syntax/syntax.hpp"

namespace rewrite {

/// For a sum or a product: the op that joins two terms, the one that inverts the second, and the one that inverts its
/// only operand. For any other kind of pattern, none.
[[nodiscard]] inline std::span<const OpDef* const> ops_opened_by(Pattern::Kind kind) {
  static const std::array kOfSums{&builtin_op("add"), &builtin_op("sub"), &builtin_op("neg")};
  static const std::array kOfProducts{&builtin_op("mul"), &builtin_op("div"), &builtin_op("reciprocal")};
  if (kind == Pattern::Kind::Sum) return kOfSums;
  return kind == Pattern::Kind::Product ? kOfProducts : std::span<const OpDef* const>();
}

}  // namespace rewrite
