#include "serialize/pt2/tensor_meta.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "ir/support/diagnostic.hpp"
#include "serialize/pt2/json_text.hpp"

namespace rewrite::pt2 {
namespace {

constexpr std::int64_t kStridedLayout = 7;

struct ScalarType {
  std::int64_t code;
  std::string_view name;
  std::optional<DType> dtype;
  std::string_view storage_class;
};

constexpr std::array<ScalarType, 21> kScalarTypes{{
    {1, "uint8", DType::U8, "ByteStorage"},
    {2, "int8", DType::I8, "CharStorage"},
    {3, "int16", DType::I16, "ShortStorage"},
    {4, "int32", DType::I32, "IntStorage"},
    {5, "int64", DType::I64, "LongStorage"},
    {6, "float16", DType::F16, "HalfStorage"},
    {7, "float32", DType::F32, "FloatStorage"},
    {8, "float64", DType::F64, "DoubleStorage"},
    {9, "complex32", DType::F16, "ComplexHalfStorage"},
    {10, "complex64", DType::F32, "ComplexFloatStorage"},
    {11, "complex128", DType::F64, "ComplexDoubleStorage"},
    {12, "bool", DType::Bool, "BoolStorage"},
    {13, "bfloat16", DType::BF16, "BFloat16Storage"},
    {28, "uint16"},
    {29, "float8_e4m3fn"},
    {30, "float8_e5m2"},
    {31, "float8_e4m3fnuz"},
    {32, "float8_e5m2fnuz"},
    {33, "float8_e8m0fnu"},
    {34, "uint32"},
    {35, "uint64"},
}};

Error unsupported_dtype(std::string_view name) {
  return error("the dtype {} is not supported", name)
      .with_help("use bool, uint8, int8 to int64, float16, bfloat16, float32, float64 or a complex dtype");
}

Shape read_sizes(Json sizes, const SizeReader& size_of) {
  Shape shape;
  for (const Json size : sizes.items()) shape.push_back(size_of(size));
  return shape;
}

std::string sizes_text(const Shape& sizes) {
  return "[" + joined(sizes, [](std::int64_t size) { return json_choice("as_int", std::to_string(size)); }) + "]";
}

}  // namespace

Tensor StoredTensor::load() const { return strided_tensor(meta.type, storage, meta.strides, meta.offset); }

std::int64_t static_size(Json size) {
  const auto [kind, value] = size.choice();
  if (kind != "as_int") throw error("its size is symbolic, which only that of an input may be");
  return value.integer();
}

TensorMeta read_tensor_meta(Json meta, const SizeReader& size_of) {
  require_strided(meta["layout"].integer());
  TensorMeta tensor = tensor_meta_of(meta["dtype"].integer(), read_sizes(meta["sizes"], size_of),
                                     read_sizes(meta["strides"], size_of), size_of(meta["storage_offset"]));
  if (std::ssize(tensor.strides) != tensor.type.rank()) {
    throw error("{} can't have the strides {}", to_string(tensor.type), to_string(tensor.strides));
  }
  return tensor;
}

std::string write_tensor_meta(Type type, const Shape& strides, bool requires_grad) {
  return json_object({{"dtype", std::to_string(code_of_dtype(type.dtype()))},
                      {"sizes", sizes_text(type.shape())},
                      {"requires_grad", json_bool(requires_grad)},
                      {"device", R"({"type": "cpu", "index": null})"},
                      {"strides", sizes_text(strides.empty() ? row_major_strides(type.shape()) : strides)},
                      {"storage_offset", R"({"as_int": 0})"},
                      {"layout", std::to_string(kStridedLayout)}});
}

std::int64_t code_of_dtype(DType dtype) {
  for (const ScalarType& type : kScalarTypes) {
    if (type.dtype == dtype && !is_complex_code(type.code)) return type.code;
  }
  throw error("PyTorch has no dtype {}", to_string(dtype));
}

DType dtype_of_code(std::int64_t code) {
  for (const ScalarType& type : kScalarTypes) {
    if (type.code != code) continue;
    if (!type.dtype) throw unsupported_dtype(type.name);
    return *type.dtype;
  }
  throw unsupported_dtype(fmt::format("number {}", code));
}

bool is_complex_code(std::int64_t code) {
  return std::ranges::any_of(
      kScalarTypes, [&](const ScalarType& type) { return type.code == code && type.name.starts_with("complex"); });
}

std::int64_t code_of_storage_class(std::string_view name) {
  for (const ScalarType& type : kScalarTypes) {
    if (type.dtype && type.storage_class == name) return type.code;
  }
  throw unsupported_dtype(fmt::format("of {}", name));
}

TensorMeta tensor_meta_of(std::int64_t dtype_code, Shape sizes, Shape strides, std::int64_t offset) {
  const DType dtype = dtype_of_code(dtype_code);
  if (!is_complex_code(dtype_code)) return {Type(dtype, sizes), std::move(strides), offset};
  const auto in_parts = [](std::int64_t count) {
    if (count < 0 || count > std::numeric_limits<std::int64_t>::max() / 2)
      throw error("a tensor can't have the stride or offset {}", count);
    return 2 * count;
  };
  std::ranges::transform(strides, strides.begin(), in_parts);
  sizes.push_back(2);
  strides.push_back(1);
  return {Type(dtype, sizes), std::move(strides), in_parts(offset), true};
}

void require_strided(std::int64_t layout_code) {
  if (layout_code != kStridedLayout) {
    throw error("sparse and MKL-DNN layouts are not supported").with_help("convert the tensor with to_dense()");
  }
}

}  // namespace rewrite::pt2
