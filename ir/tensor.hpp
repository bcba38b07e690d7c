// Tensor data: row-major, immutable once built, and shared instead of copied.
#pragma once

#include <cstdint>
#include <span>

#include "ir/attr.hpp"
#include "ir/support/bytes.hpp"
#include "ir/type.hpp"

namespace rewrite {

/// The largest tensor that is ever allocated; mapped ones may be larger.
constexpr std::int64_t kMaxAllocatedBytes = std::int64_t{1} << 33;

class Tensor {
 public:
  /// No tensor.
  Tensor() = default;
  /// Shares `bytes`, unless they are misaligned or hold a bool other than 0 and 1. Throws if their count is wrong.
  Tensor(Type type, Bytes bytes);

  /// With unspecified contents, to be filled through `mutable_data` or `set` before it is shared.
  [[nodiscard]] static Tensor allocate(Type type);
  [[nodiscard]] static Tensor filled(Type type, const Attr& number);

  [[nodiscard]] explicit operator bool() const { return type_ != Type(); }
  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] DType dtype() const { return type_.dtype(); }
  [[nodiscard]] const Shape& shape() const { return type_.shape(); }
  [[nodiscard]] std::int64_t size() const { return type_.size(); }
  [[nodiscard]] const Bytes& bytes() const { return bytes_; }

  /// `T` is the dtype's storage type (see `visit_storage`), or `std::byte`.
  template <typename T>
  [[nodiscard]] std::span<const T> data() const {
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  template <typename T>
  [[nodiscard]] std::span<T> mutable_data() {
    return {reinterpret_cast<T*>(const_cast<std::byte*>(bytes_.data())), bytes_.size() / sizeof(T)};
  }

  /// One element as a bool, an int or a float. These suit a few elements; loop over `data` for many.
  [[nodiscard]] Attr at(std::int64_t index) const;
  /// Converts as a cast does: floats truncate and saturate, integers wrap.
  void set(std::int64_t index, const Attr& number);

  /// A copy of the data, which may be changed before it is shared.
  [[nodiscard]] Tensor clone() const;
  /// Shares the data.
  [[nodiscard]] Tensor reshaped(const Shape& shape) const { return {type_.with_shape(shape), bytes_}; }
  /// Whether it has elements, all with the same bits.
  [[nodiscard]] bool is_splat() const;
  /// The same type and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  Type type_;
  Bytes bytes_;
};

/// Reads `type.shape()` elements from `storage`, starting at `offset` and stepping by `strides`, both in elements.
/// Shares the storage when they are row-major. Throws if an element lies outside it.
[[nodiscard]] Tensor strided_tensor(Type type, const Bytes& storage, const Shape& strides, std::int64_t offset);

/// The same values for the same seed on every machine: floats in [-2, 2], and integers near zero, except that
/// 8-bit and 16-bit ones cover their range.
[[nodiscard]] Tensor random_tensor(Type type, std::uint64_t seed);
/// The same, from `low` to `high` inclusive.
[[nodiscard]] Tensor random_tensor(Type type, std::uint64_t seed, double low, double high);

}  // namespace rewrite
