// What the core kernels share. They compute in f32, f64 or i64 only, and convert other dtypes at their edges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "ir/eval/kernel.hpp"
#include "ir/eval/tensor_ops.hpp"

namespace rewrite {

std::vector<NamedKernel> movement_kernels();
std::vector<NamedKernel> pointwise_kernels();
std::vector<NamedKernel> quantization_kernels();
std::vector<NamedKernel> reduction_kernels();
std::vector<NamedKernel> product_kernels();
std::vector<NamedKernel> pooling_kernels();

[[nodiscard]] constexpr DType compute_dtype(DType dtype) {
  if (!is_float(dtype)) return DType::I64;
  return dtype == DType::F64 ? DType::F64 : DType::F32;
}

template <typename T>
constexpr DType kDTypeOf = std::is_integral_v<T> ? DType::I64 : (sizeof(T) == 8 ? DType::F64 : DType::F32);

/// Calls `visitor(T{})` with the C++ type in which a float dtype is computed.
template <typename Visitor>
decltype(auto) visit_float(DType dtype, const Visitor& visitor) {
  return dtype == DType::F64 ? visitor(double{}) : visitor(float{});
}

/// The same for any dtype.
template <typename Visitor>
decltype(auto) visit_compute(DType dtype, const Visitor& visitor) {
  return is_float(dtype) ? visit_float(dtype, visitor) : visitor(std::int64_t{});
}

[[nodiscard]] inline Tensor widened(const Tensor& x) { return cast(x, compute_dtype(x.dtype())); }

/// The type in which sums and products of `T` wrap instead of overflowing.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

inline constexpr auto kAdd = []<typename T>(T a, T b) { return T(Wrapping<T>(a) + Wrapping<T>(b)); };
inline constexpr auto kMultiply = []<typename T>(T a, T b) { return T(Wrapping<T>(a) * Wrapping<T>(b)); };

template <typename T>
[[nodiscard]] bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression): unlike std::isnan, this costs integers nothing
}

/// A NaN on either side is the result.
inline constexpr auto kMaximum = []<typename T>(T a, T b) { return a > b || is_nan(a) ? a : b; };
inline constexpr auto kMinimum = []<typename T>(T a, T b) { return a < b || is_nan(a) ? a : b; };

/// The maximum and the minimum of no elements of a dtype.
[[nodiscard]] Attr least_value(DType dtype);
[[nodiscard]] Attr greatest_value(DType dtype);

/// `number` as a cast would convert it.
template <typename T>
[[nodiscard]] T number_as(const Attr& number) {
  return Tensor::filled(Type(kDTypeOf<T>, {}), number).template data<T>().front();
}

/// A tensor of rank 1 and of a compute dtype.
template <typename T>
[[nodiscard]] Tensor tensor_from(const std::vector<T>& elements) {
  Tensor tensor = Tensor::allocate(Type(kDTypeOf<T>, {std::ssize(elements)}));
  std::copy(elements.begin(), elements.end(), tensor.mutable_data<T>().begin());
  return tensor;
}

/// A tensor of rank 1, shaped to broadcast along one axis of `type`.
[[nodiscard]] Tensor along_axis(const Tensor& values, Type type, std::int64_t axis);

/// A shape seen as [outer, size, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Shape& shape, std::int64_t axis);

  std::int64_t outer;
  std::int64_t size;
  std::int64_t inner;
};

[[nodiscard]] Type with_dim(Type type, std::int64_t axis, std::int64_t size);

/// Calls `work(first, last)` in parallel on ranges that cover `count` items, each touching about `cost` elements.
/// The ranges don't depend on the number of threads.
void parallel_ranges(std::int64_t count, std::int64_t cost,
                     const std::function<void(std::int64_t, std::int64_t)>& work);

}  // namespace rewrite
