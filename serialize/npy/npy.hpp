// NumPy's array files: .npy, and .npz, which is a zip archive of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/support/bytes.hpp"
#include "ir/tensor.hpp"

namespace rewrite {

/// An array as the file holds it, whatever its elements are.
struct NpyArray {
  std::string name;
  std::string descr;  ///< NumPy's code for the elements, such as `<f4`, `|S12` or `|O`
  Shape shape;
  bool fortran_order = false;
  Bytes data;  ///< all the elements, or for `|O` a pickle that is never read
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// The arrays of an .npz file in their order, or the one array of an .npy file, named `arr_0`. The content tells which.
[[nodiscard]] std::vector<NpyArray> read_raw_arrays(const Bytes& file, const std::string& file_name);
/// The same, as tensors.
[[nodiscard]] std::vector<NamedTensor> read_arrays(const Bytes& file, const std::string& file_name);

/// Shares the data if it can. `uint16` widens to i32, and `uint32` and `uint64` to i64; `V2` is bf16.
/// Throws an `Error` without a place if the elements are no numbers.
[[nodiscard]] Tensor to_tensor(const NpyArray& array);
/// `array[index]` alone, for an index within the first axis.
[[nodiscard]] Tensor to_tensor(const NpyArray& array, std::int64_t index);
/// The dtype that `to_tensor` gives.
[[nodiscard]] DType tensor_dtype(const NpyArray& array);

/// NumPy has no bf16, so that is written as its bits in `uint16`; i48 is written as `int64`.
[[nodiscard]] Bytes write_npy(const Tensor& tensor);
[[nodiscard]] Bytes write_npz(const std::vector<NamedTensor>& arrays);

}  // namespace rewrite
