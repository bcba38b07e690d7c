// The tensors of an ONNX model, which lie in its own file or in others of its folder.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "ir/tensor.hpp"
#include "serialize/onnx/message.hpp"

namespace rewrite::onnx {

/// Throws for one that we don't have.
[[nodiscard]] DType dtype_numbered(std::int64_t number);

class TensorStore {
 public:
  TensorStore(Bytes file, const std::string& path);

  /// Of a message in the file. Asking again gives the same memory.
  [[nodiscard]] const Tensor& tensor(Message message);

 private:
  [[nodiscard]] Bytes contents(Message message, Type type);
  [[nodiscard]] Bytes external_contents(Message message, Type type);
  [[nodiscard]] const Bytes& external_file(std::string_view location);

  Bytes file_;
  std::string folder_;
  std::map<std::string, Bytes> external_files_;
  std::unordered_map<const char*, Tensor> tensors_;
};

}  // namespace rewrite::onnx
