// Matrix multiplication on one thread, for each compute type.
#pragma once

#include <cstdint>

namespace rewrite {

/// Part of a row-major matrix: `stride` elements lie between the starts of two rows.
template <typename T>
struct MatrixView {
  T* data;
  std::int64_t stride;
};

/// An [m, k] matrix times a [k, n] one, which is stored as [n, k] if `transposed`.
struct ProductShape {
  std::int64_t m;
  std::int64_t k;
  std::int64_t n;
  bool transposed = false;
};

/// c += a * b. `T` is float, double or std::int64_t, which wraps.
template <typename T>
void multiply_add(const ProductShape& shape, MatrixView<const T> a, MatrixView<const T> b, MatrixView<T> c);

}  // namespace rewrite
