#include "ir/eval/gemm.hpp"

// Eigen would size its blocks, and so order its sums, by the caches of the machine that it runs on.
#define EIGEN_NO_CPUID
#include <Eigen/Core>

#include "ir/eval/compute.hpp"

namespace rewrite {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <typename T>
auto mapped(MatrixView<T> view, std::int64_t rows, std::int64_t columns) {
  using Mapped = std::conditional_t<std::is_const_v<T>, const Matrix, Matrix>;
  return Eigen::Map<Mapped, Eigen::Unaligned, Eigen::OuterStride<>>(view.data, rows, columns, view.stride);
}

}  // namespace

template <typename T>
void multiply_add(const ProductShape& shape, MatrixView<const T> a, MatrixView<const T> b, MatrixView<T> c) {
  const auto [m, k, n, transposed] = shape;
  if (k == 0) return;
  if constexpr (std::is_same_v<T, float>) {
    if (transposed) {
      mapped(c, m, n).noalias() += mapped(a, m, k) * mapped(b, n, k).transpose();
    } else {
      mapped(c, m, n).noalias() += mapped(a, m, k) * mapped(b, k, n);
    }
  } else {
    // Models hardly use these types, and each would cost seconds of compiling in Eigen.
    const std::int64_t down = transposed ? 1 : b.stride;
    const std::int64_t across = transposed ? b.stride : 1;
    for (std::int64_t row = 0; row < m; ++row) {
      T* sums = c.data + (row * c.stride);
      for (std::int64_t i = 0; i < k; ++i) {
        const T factor = a.data[(row * a.stride) + i];
        for (std::int64_t column = 0; column < n; ++column) {
          sums[column] = kAdd(sums[column], kMultiply(factor, b.data[(i * down) + (column * across)]));
        }
      }
    }
  }
}

template void multiply_add(const ProductShape&, MatrixView<const float>, MatrixView<const float>, MatrixView<float>);
template void multiply_add(const ProductShape&, MatrixView<const double>, MatrixView<const double>, MatrixView<double>);
template void multiply_add(const ProductShape&, MatrixView<const std::int64_t>, MatrixView<const std::int64_t>,
                           MatrixView<std::int64_t>);

}  // namespace rewrite
