// Telling a user's own PyTorch ops from those that come with PyTorch.
#pragma once

#include "ir/op.hpp"

namespace rewrite {

/// Whether it is registered with `torch.library`, outside ATen and PT2E's quantization.
[[nodiscard]] inline bool is_custom(const OpDef& op) {
  return op.vocabulary == Vocabulary::Framework && !op.name.starts_with("aten.") &&
         !op.name.starts_with("quantized_decomposed.");
}

}  // namespace rewrite
