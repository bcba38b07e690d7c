// Matrix multiplication on one thread, for each compute type: float, double, and std::int64_t, which wraps.
//
// An element of the result is the same on every machine, however the work is divided. Its products are taken in order,
// in blocks of 256. Each block is summed from zero with fused multiply-adds, and then added to the bias and the blocks
// before it.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/eval/window.hpp"

namespace rewrite {

/// Where the elements of a matrix lie. Each row is cut into lines of `width` neighbouring elements, so that element
/// (i, j) is at `rows[i] + lines[j / width] + j % width`. That describes all the windows of a convolution too.
struct Scatter {
  [[nodiscard]] static Scatter row_major(std::int64_t rows, std::int64_t columns);
  [[nodiscard]] std::int64_t columns() const { return std::ssize(lines) * width; }

  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> lines;
  std::int64_t width = 0;
};

/// result = left * right + bias.
template <typename T>
struct Product {
  const T* left;  ///< row-major
  const T* right;
  const T* right_end;      ///< vectors may read past an element, but not past here
  const Scatter& scatter;  ///< of `right`
  const T* bias;           ///< for each row; null for zeros
  T* result;               ///< row-major
};

/// Parts of a result that are multiples of these waste no work.
constexpr std::int64_t kRowsAtOnce = 6;
constexpr std::int64_t kColumnsAtOnce = 64;

/// Computes a part of the result.
template <typename T>
void multiply(const Product<T>& product, IndexRange rows, IndexRange columns);

/// Computes one whole row. That is faster for a few rows with few products each, as in a depthwise convolution.
template <typename T>
void multiply_row(const Product<T>& product, std::int64_t row);

}  // namespace rewrite
