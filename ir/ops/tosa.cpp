// The operators of TOSA 1.0.
#include "ir/ops/builtin.hpp"

namespace rewrite {

std::vector<BuiltinOp> tosa_ops() {
  return {
      {"tosa.reshape(x: tensor, shape: int[])", Trait::Idle, infer_view},
      {"tosa.transpose(x: tensor, order: int[])", {}, infer_permute},
  };
}

}  // namespace rewrite
