#include "ir/eval/gemm.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "ir/eval/lanes.hpp"

namespace rewrite {
namespace {

/// Results depend on this, unlike any other size here.
constexpr std::int64_t kBlockDepth = 256;

/// How many vectors of columns to sum at once: AVX-512 has 32 registers, the others at least 16.
template <typename L>
constexpr int kPanelVectors = sizeof(L) == 64 ? 4 : 2;

/// Loads `count` elements, and any that follow them before `end`.
template <typename L, typename T>
[[gnu::always_inline]] inline void load_some(L& lanes, const T* from, std::int64_t count, const T* end) {
  if (end - from >= L::kCount) [[likely]] {
    lanes.load(from);
  } else {
    std::array<T, L::kCount> some{};
    std::copy_n(from, count, some.begin());
    lanes.load(some.data());
  }
}

/// Stores `count` elements, and may spoil any that follow them before `end`.
template <typename L, typename T>
[[gnu::always_inline]] inline void store_some(const L& lanes, T* to, std::int64_t count, const T* end) {
  if (end - to >= L::kCount) [[likely]] {
    lanes.store(to);
  } else {
    std::array<T, L::kCount> some;
    lanes.store(some.data());
    std::copy_n(some.begin(), count, to);
  }
}

/// A block of the right matrix, copied so that its rows follow each other in the cache.
template <typename L, typename T>
class Panel {
 public:
  static constexpr std::int64_t kColumns = kPanelVectors<L> * L::kCount;

  [[gnu::always_inline]] Panel(const Product<T>& product, IndexRange depth, IndexRange columns) {
    const Scatter& scatter = product.scatter;
    const std::span<const std::int64_t> rows = std::span(scatter.rows).subspan(depth.first, depth.size());
    std::array<Run, kColumns> runs;
    std::size_t run_count = 0;
    for (std::int64_t column = columns.first; column < columns.last; column += runs[run_count++].length) {
      const std::int64_t in_line = column % scatter.width;
      runs[run_count] = {scatter.lines[column / scatter.width] + in_line, column - columns.first,
                         std::min({L::kCount, scatter.width - in_line, columns.last - column})};
    }
    const std::int64_t last_vector = (columns.size() - 1) / L::kCount * L::kCount;
    const T* const right = product.right;
    const T* const end = product.right_end;
    T* row = elements_.data();
    for (const std::int64_t start : rows) {
      L lanes{};
      lanes.store(row + last_vector);
      // What a vector writes past its run is overwritten by the next, or lies in columns that nobody wants.
      for (const Run& run : std::span(runs).first(run_count)) {
        load_some(lanes, right + start + run.from, run.length, end);
        lanes.store(row + run.to);
      }
      row += kColumns;
    }
  }

  [[nodiscard]] const T* data() const { return elements_.data(); }

 private:
  struct Run {
    std::int64_t from;
    std::int64_t to;
    std::int64_t length;
  };

  alignas(L) std::array<T, (kBlockDepth * kColumns) + L::kCount> elements_;
};

/// Adds one block of products to at most `kRowsAtOnce` rows. The left matrix is read where it lies, an element at a
/// time, so weights never need to be packed.
template <typename L, int Vectors, typename T>
[[gnu::always_inline]] inline void multiply_tile(const Product<T>& product, const T* panel, IndexRange rows,
                                                 IndexRange depth, IndexRange columns) {
  constexpr std::int64_t kPerCacheLine = 64 / sizeof(T);
  const std::int64_t stride = std::ssize(product.scatter.rows);
  std::array<const T*, kRowsAtOnce> left;
#pragma GCC unroll 6
  for (int r = 0; r < kRowsAtOnce; ++r)
    left[r] = product.left + (std::min(rows.first + r, rows.last - 1) * stride) + depth.first;
  // The rows of the next tile are too short and far apart for the processor to foresee them.
  const std::int64_t ahead = rows.size() >= 2 * kRowsAtOnce ? kRowsAtOnce * stride : 0;

  std::array<std::array<L, Vectors>, kRowsAtOnce> sums{};
  for (std::int64_t k = 0; k < depth.size();) {
#pragma GCC unroll 6
    for (int r = 0; r < kRowsAtOnce; ++r) __builtin_prefetch(left[r] + ahead + k);
    for (const std::int64_t stop = std::min(depth.size(), k + kPerCacheLine); k < stop; ++k) {
      std::array<L, Vectors> terms;
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) terms[v].load(panel + (k * Panel<L, T>::kColumns) + (v * L::kCount));
#pragma GCC unroll 6
      for (int r = 0; r < kRowsAtOnce; ++r) {
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) multiply_add(sums[r][v], left[r][k], terms[v]);
      }
    }
  }

  const std::int64_t width = product.scatter.columns();
  const std::int64_t in_last = columns.size() - ((Vectors - 1) * L::kCount);
  T* const result = product.result;
  const T* const bias = product.bias;
#pragma GCC unroll 6
  for (int r = 0; r < kRowsAtOnce; ++r) {
    if (r >= rows.size()) break;
    T* const out = result + ((rows.first + r) * width) + columns.first;
    const T start = bias == nullptr ? T{0} : bias[rows.first + r];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      T* const place = out + (v * L::kCount);
      const std::int64_t count = v + 1 < Vectors ? L::kCount : in_last;
      L total = sums[r][v];
      if (depth.first == 0) {
        total.values += start;
      } else {
        L earlier;
        load_some(earlier, place, count, place + count);
        total.values += earlier.values;
      }
      store_some(total, place, count, place + count);
    }
  }
}

/// Uses as few vectors as cover the columns.
template <typename L, int Vectors, typename T>
[[gnu::always_inline]] inline void multiply_panel(const Product<T>& product, const T* panel, IndexRange rows,
                                                  IndexRange depth, IndexRange columns) {
  if constexpr (Vectors > 1) {
    if (columns.size() <= (Vectors - 1) * L::kCount)
      return multiply_panel<L, Vectors - 1>(product, panel, rows, depth, columns);
  }
  for (; rows.first < rows.last; rows.first += kRowsAtOnce)
    multiply_tile<L, Vectors>(product, panel, rows, depth, columns);
}

/// One vector of a row of the result, from `count` neighbouring columns.
template <typename L, typename T>
[[gnu::always_inline]] inline void sum_columns(L& total, std::span<const T> factors, const std::int64_t* rows,
                                               const T* right, std::int64_t count, const T* end) {
  L sums{};
  for (std::size_t k = 0; k < factors.size(); ++k) {
    L terms;
    load_some(terms, right + rows[k], count, end);
    multiply_add(sums, factors[k], terms);
  }
  total = sums;
}

}  // namespace

Scatter Scatter::row_major(std::int64_t rows, std::int64_t columns) {
  Scatter scatter{std::vector<std::int64_t>(rows), {0}, columns};
  for (std::int64_t i = 0; i < rows; ++i) scatter.rows[i] = i * columns;
  return scatter;
}

template <typename T>
void multiply(const Product<T>& product, IndexRange rows, IndexRange columns) {
  with_lanes<T>([&]<typename L>() __attribute__((always_inline)) {
    const std::int64_t depth = std::ssize(product.scatter.rows);
    for (std::int64_t column = columns.first; column < columns.last; column += Panel<L, T>::kColumns) {
      const IndexRange part{column, std::min(columns.last, column + Panel<L, T>::kColumns)};
      for (std::int64_t k = 0; k < depth; k += kBlockDepth) {
        const IndexRange block{k, std::min(depth, k + kBlockDepth)};
        const Panel<L, T> panel(product, block, part);
        multiply_panel<L, kPanelVectors<L>>(product, panel.data(), rows, block, part);
      }
    }
  });
}

template <typename T>
void multiply_row(const Product<T>& product, std::int64_t row) {
  const Scatter& scatter = product.scatter;
  const std::int64_t depth = std::ssize(scatter.rows);
  if (depth > kBlockDepth) return multiply(product, {row, row + 1}, {0, scatter.columns()});
  with_lanes<T>([&]<typename L>() __attribute__((always_inline)) {
    const std::span<const T> factors(product.left + (row * depth), depth);
    const T bias = product.bias == nullptr ? T{0} : product.bias[row];
    const std::int64_t width = scatter.width;
    const std::int64_t* const rows = scatter.rows.data();
    const T* const right = product.right;
    const T* const right_end = product.right_end;
    T* out = product.result + (row * scatter.columns());
    const T* const end = out + scatter.columns();
    for (const std::int64_t line : scatter.lines) {
      for (std::int64_t column = 0; column < width; column += L::kCount) {
        const std::int64_t count = std::min(L::kCount, width - column);
        L total;
        sum_columns(total, factors, rows, right + line + column, count, right_end);
        total.values += bias;
        store_some(total, out + column, count, end);
      }
      out += width;
    }
  });
}

template void multiply(const Product<float>&, IndexRange, IndexRange);
template void multiply(const Product<double>&, IndexRange, IndexRange);
template void multiply(const Product<std::int64_t>&, IndexRange, IndexRange);
template void multiply_row(const Product<float>&, std::int64_t);
template void multiply_row(const Product<double>&, std::int64_t);
template void multiply_row(const Product<std::int64_t>&, std::int64_t);

}  // namespace rewrite
