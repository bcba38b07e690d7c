// Whose ops a model holds. The start of an op's name tells.
#pragma once

#include <array>
#include <string_view>

#include "ir/op.hpp"

namespace rewrite {

struct Framework {
  std::string_view name;
  std::string_view prefix;    ///< of the names of its ops, custom ones included
  std::string_view judge;     ///< the program whose results its definitions must give
  std::string_view recorder;  ///< the script that records those
};

/// `torch.library` allows any namespace, so PyTorch has all that the others leave.
inline constexpr std::array<Framework, 3> kFrameworks{{
    {"PyTorch", "", "PyTorch", "scripts/record_pytorch.py"},
    {"TFLite", "tfl.", "TFLite Micro", "scripts/record_tflite.py"},
    {"ONNX", "onnx.", "ONNX Runtime", "scripts/record_onnx.py"},
}};
inline constexpr const Framework& kPyTorch = kFrameworks[0];

/// Null for a core or TOSA op.
[[nodiscard]] inline const Framework* framework_of(const OpDef& op) {
  if (op.vocabulary != Vocabulary::Framework) return nullptr;
  for (const Framework& framework : kFrameworks) {
    if (!framework.prefix.empty() && op.name.starts_with(framework.prefix)) return &framework;
  }
  return &kPyTorch;
}

[[nodiscard]] inline bool is_pytorch(const OpDef& op) { return framework_of(op) == &kPyTorch; }

/// Whether it is registered with `torch.library`, outside ATen and PT2E's quantization.
[[nodiscard]] inline bool is_custom(const OpDef& op) {
  return is_pytorch(op) && !op.name.starts_with("aten.") && !op.name.starts_with("quantized_decomposed.");
}

}  // namespace rewrite
