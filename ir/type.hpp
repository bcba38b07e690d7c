// Tensor types: a dtype and a static shape, interned so that they compare and copy as one pointer.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/attr.hpp"
#include "ir/dtype.hpp"

namespace rewrite {

using Shape = std::vector<std::int64_t>;

/// The most that ExecuTorch's runtime takes.
constexpr int kMaxRank = 16;
/// Far above any real tensor, and low enough that sizes in bytes can be added up in 64 bits.
constexpr std::int64_t kMaxElements = std::int64_t{1} << 44;

class Type {
 public:
  /// No type; only assignment and comparison are valid.
  Type() = default;
  /// Throws on a negative size, or past `kMaxRank` or `kMaxElements`.
  Type(DType dtype, const Shape& shape);

  [[nodiscard]] DType dtype() const { return data_->dtype; }
  [[nodiscard]] const Shape& shape() const { return data_->shape; }
  /// The same, as rules see it.
  [[nodiscard]] const Attr& shape_list() const { return data_->shape_list; }
  [[nodiscard]] int rank() const { return static_cast<int>(data_->shape.size()); }
  [[nodiscard]] std::int64_t dim(std::int64_t axis) const { return data_->shape[static_cast<std::size_t>(axis)]; }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return data_->size; }
  [[nodiscard]] std::int64_t bytes() const { return size() * static_cast<std::int64_t>(byte_size(dtype())); }

  [[nodiscard]] Type with_dtype(DType other) const { return {other, shape()}; }
  [[nodiscard]] Type with_shape(const Shape& other) const { return {dtype(), other}; }
  /// Differs from one process to the next.
  [[nodiscard]] std::size_t hash() const { return std::bit_cast<std::size_t>(data_); }
  friend bool operator==(Type, Type) = default;

 private:
  struct Data {
    DType dtype;
    Shape shape;
    std::int64_t size;
    Attr shape_list;
  };
  const Data* data_ = nullptr;
};

/// As `f32[2,3]`, `f32[2], i64[2]` and `[2,3]`.
[[nodiscard]] std::string to_string(Type type);
[[nodiscard]] std::string to_string(const std::vector<Type>& types);
[[nodiscard]] std::string to_string(const Shape& shape);

[[nodiscard]] std::int64_t product(std::span<const std::int64_t> sizes);
/// In elements, for row-major storage.
[[nodiscard]] Shape row_major_strides(const Shape& shape);
/// NumPy's broadcasting. Throws if the shapes don't agree.
[[nodiscard]] Shape broadcast_shapes(const Shape& a, const Shape& b);
/// 0, 1, 2 and so on, which is also the order that moves no axis.
[[nodiscard]] Shape counting(std::int64_t count);
[[nodiscard]] bool is_permutation(const Shape& order);
/// `result[i] = values[order[i]]`.
[[nodiscard]] Shape permuted(const Shape& values, const Shape& order);
[[nodiscard]] Shape inverse_permutation(const Shape& order);
/// Whether permuting a tensor of this shape leaves its elements in place, moving only axes of size 1.
[[nodiscard]] bool keeps_element_order(const Shape& shape, const Shape& order);

}  // namespace rewrite
