// How PyTorch describes a tensor: a type, and a place in a storage that other tensors may share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "ir/support/diagnostic.hpp"
#include "ir/tensor.hpp"
#include "serialize/pt2/json.hpp"

namespace rewrite::pt2 {

struct TensorMeta {
  Type type;
  Shape strides;
  std::int64_t offset = 0;
  bool is_complex = false;  ///< then the rest describes its real and imaginary parts, on a last axis of 2
};

/// A tensor whose data is in an archive.
struct StoredTensor {
  TensorMeta meta;
  Bytes storage;

  /// Shares the storage if the elements are row-major.
  [[nodiscard]] Tensor load() const;
};

using SizeReader = std::function<std::int64_t(Json)>;
/// Throws for a symbolic size.
[[nodiscard]] std::int64_t static_size(Json size);
/// Throws for a sparse layout or an unsupported dtype.
[[nodiscard]] TensorMeta read_tensor_meta(Json meta, const SizeReader& size_of = static_size);
/// As JSON. Without `strides` it is row-major.
[[nodiscard]] std::string write_tensor_meta(Type type, const Shape& strides, bool requires_grad);
/// Throws if PyTorch has no such dtype.
[[nodiscard]] std::int64_t code_of_dtype(DType dtype);
/// From the export's numbering, which is not that of `c10::ScalarType`. A complex dtype gives that of its parts.
[[nodiscard]] DType dtype_of_code(std::int64_t code);
[[nodiscard]] bool is_complex_code(std::int64_t code);
/// From a pickle's name for a storage class, such as `FloatStorage`.
[[nodiscard]] std::int64_t code_of_storage_class(std::string_view name);
/// From what PyTorch says of a tensor, whose sizes, strides and offset count whole complex numbers.
[[nodiscard]] TensorMeta tensor_meta_of(std::int64_t dtype_code, Shape sizes, Shape strides, std::int64_t offset);
void require_strided(std::int64_t layout_code);

}  // namespace rewrite::pt2
