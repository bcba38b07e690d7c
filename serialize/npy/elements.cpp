// From NumPy's element types and memory orders to tensors.
#include <algorithm>
#include <array>

#include "ir/support/diagnostic.hpp"
#include "serialize/npy/npy.hpp"

namespace rewrite {
namespace {

struct ElementType {
  std::string_view code;  ///< without the byte order
  DType stored;           ///< of the same width
  DType dtype;
};

constexpr std::array<ElementType, 13> kElementTypes{{
    {"b1", DType::Bool, DType::Bool},
    {"i1", DType::I8, DType::I8},
    {"i2", DType::I16, DType::I16},
    {"i4", DType::I32, DType::I32},
    {"i8", DType::I64, DType::I64},
    {"u1", DType::U8, DType::U8},
    {"u2", DType::I16, DType::I32},
    {"u4", DType::I32, DType::I64},
    {"u8", DType::I64, DType::I64},
    {"f2", DType::F16, DType::F16},
    {"f4", DType::F32, DType::F32},
    {"f8", DType::F64, DType::F64},
    {"V2", DType::BF16, DType::BF16},
}};

const ElementType& element_type(const NpyArray& array) {
  const std::string_view code = std::string_view(array.descr).substr(1);
  for (const ElementType& type : kElementTypes) {
    if (type.code == code) return type;
  }
  if (code.starts_with('O')) {
    throw error("`{}` holds pickled Python objects, not numbers", array.name)
        .with_help("give all samples one shape, and join them with numpy.stack");
  }
  throw error("`{}` has the NumPy type `{}`, but only bools, integers and real floats are supported", array.name,
              array.descr);
}

Shape strides_of(const NpyArray& array) {
  if (!array.fortran_order) return row_major_strides(array.shape);
  const Shape backwards = row_major_strides({array.shape.rbegin(), array.shape.rend()});
  return {backwards.rbegin(), backwards.rend()};
}

Tensor byte_swapped(const Tensor& tensor) {
  Tensor swapped = Tensor::allocate(tensor.type());
  const std::size_t width = byte_size(tensor.dtype());
  const std::byte* from = tensor.bytes().data();
  std::byte* to = swapped.mutable_data<std::byte>().data();
  for (std::size_t i = 0; i < tensor.bytes().size(); i += width) std::reverse_copy(from + i, from + i + width, to + i);
  return swapped;
}

template <typename Unsigned, typename Signed>
Tensor widened(const Tensor& bits, DType dtype) {
  Tensor wide = Tensor::allocate(bits.type().with_dtype(dtype));
  std::copy_n(bits.data<Unsigned>().begin(), bits.size(), wide.mutable_data<Signed>().begin());
  return wide;
}

Tensor read_elements(const NpyArray& array, const Shape& shape, const Shape& strides, std::int64_t offset) {
  const ElementType& type = element_type(array);
  Tensor tensor = strided_tensor(Type(type.stored, shape), array.data, strides, offset);
  if (array.descr.starts_with('>')) tensor = byte_swapped(tensor);
  if (type.code == "u2") return widened<std::uint16_t, std::int32_t>(tensor, type.dtype);
  if (type.code == "u4") return widened<std::uint32_t, std::int64_t>(tensor, type.dtype);
  if (type.code == "u8") {
    for (const std::uint64_t value : tensor.data<std::uint64_t>()) {
      if (value > INT64_MAX) throw error("`{}` holds {}, which doesn't fit in i64", array.name, value);
    }
  }
  return tensor;
}

}  // namespace

DType tensor_dtype(const NpyArray& array) { return element_type(array).dtype; }

Tensor to_tensor(const NpyArray& array) { return read_elements(array, array.shape, strides_of(array), 0); }

Tensor to_tensor(const NpyArray& array, std::int64_t index) {
  const Shape strides = strides_of(array);
  return read_elements(array, {array.shape.begin() + 1, array.shape.end()}, {strides.begin() + 1, strides.end()},
                       index * strides.front());
}

std::vector<NamedTensor> read_arrays(const Bytes& file, const std::string& file_name) {
  std::vector<NamedTensor> tensors;
  try {
    for (const NpyArray& array : read_raw_arrays(file, file_name)) tensors.push_back({array.name, to_tensor(array)});
  } catch (const Error& failure) {
    throw failure.in(file_name);
  }
  return tensors;
}

}  // namespace rewrite
