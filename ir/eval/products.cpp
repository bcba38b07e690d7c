// Kernels for the core ops that are sums of products: matmul, linear and the convolutions.
// Work is cut into blocks whose size depends only on the shapes, so results don't depend on the number of threads.
#include "ir/eval/compute.hpp"
#include "ir/eval/gemm.hpp"
#include "ir/eval/window.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kBlockRows = 192;
constexpr std::int64_t kBlockColumns = 256;
/// The most elements in a block of unfolded windows, unless it has just one window.
constexpr std::int64_t kUnfoldedElements = std::int64_t{1} << 19;
/// About how many multiply-adds in a matrix product take as long as touching one element elsewhere.
constexpr std::int64_t kProductsPerElement = 8;

/// A part of one of several result matrices.
struct Tile {
  std::int64_t matrix;
  IndexRange rows;
  IndexRange columns;
};

/// `size` items in equal blocks of at most `most`.
struct Blocks {
  Blocks(std::int64_t items, std::int64_t most)
      : size(items), count(ceil_div(items, most)), length(ceil_div(items, std::max<std::int64_t>(count, 1))) {}

  IndexRange operator[](std::int64_t block) const { return {block * length, std::min(size, (block + 1) * length)}; }

  std::int64_t size;
  std::int64_t count;
  std::int64_t length;
};

/// Visits every tile in parallel. Each of its elements is a sum of `depth` products.
void for_each_tile(std::int64_t matrices, const Blocks& rows, const Blocks& columns, std::int64_t depth,
                   const std::function<void(const Tile&)>& visit) {
  const std::int64_t tiles = rows.count * columns.count;
  const std::int64_t cost = checked_mul(rows.length * columns.length, ceil_div(depth, kProductsPerElement));
  parallel_ranges(matrices * tiles, cost, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i)
      visit({i / tiles, rows[i % rows.count], columns[i % tiles / rows.count]});
  });
}

/// Two operands in their compute type, and the sums to which their products are added.
template <typename T>
struct Operands {
  const T* first;
  const T* second;
  T* sums;
};

/// Starts the result as the bias along `bias_axis`, or as zeros, and lets `add(operands)` add the products.
template <typename Add>
Tensors sum_products(const KernelCall& call, const Tensor& second, std::int64_t bias_axis, const Add& add) {
  const Type result = call.result_type();
  if (result.size() == 0) return {Tensor::allocate(result)};
  const Tensor wide_first = widened(call.operands[0]);
  const Tensor wide_second = widened(second);
  Tensor sums = Tensor::allocate(result.with_dtype(wide_first.dtype()));
  const Tensor bias =
      call.operands.size() > 2 ? widened(call.operands[2]) : Tensor::filled(sums.type().with_shape({1}), 0);
  visit_compute(result.dtype(), [&]<typename T>(T) {
    const std::int64_t run = bias.size() == 1 ? result.size() : AroundAxis(result.shape(), bias_axis).inner;
    const std::span<T> out = sums.mutable_data<T>();
    for (auto next = out.begin(); next != out.end();) {
      for (const T value : bias.data<T>()) next = std::fill_n(next, run, value);
    }
    if (wide_first.size() > 0 && wide_second.size() > 0) {
      add(Operands<T>{wide_first.data<T>().data(), wide_second.data<T>().data(), out.data()});
    }
  });
  return {cast(sums, result.dtype())};
}

template <typename T>
void multiply_batches(std::int64_t batches, const ProductShape& shape, const Operands<T>& operands) {
  for_each_tile(batches, {shape.m, kBlockRows}, {shape.n, kBlockColumns}, shape.k, [&](const Tile& tile) {
    const auto [m, k, n, transposed] = shape;
    const std::int64_t row = (tile.matrix * m) + tile.rows.first;
    const T* b = operands.second + (tile.matrix * k * n) + (tile.columns.first * (transposed ? k : 1));
    multiply_add<T>({tile.rows.size(), k, tile.columns.size(), transposed}, {operands.first + (row * k), k},
                    {b, transposed ? k : n}, {operands.sums + (row * n) + tile.columns.first, n});
  });
}

Tensors run_matmul(const KernelCall& call) {
  const Type a = call.type("a");
  return sum_products(call, call.tensor("b"), 0, [&](const auto& operands) {
    multiply_batches(a.dim(0), {a.dim(1), a.dim(2), call.result_type().dim(2)}, operands);
  });
}

Tensors run_linear(const KernelCall& call) {
  const Type weight = call.type("weight");
  return sum_products(call, call.tensor("weight"), call.result_type().rank() - 1, [&](const auto& operands) {
    multiply_batches(1, {call.type("x").size() / weight.dim(1), weight.dim(1), weight.dim(0), true}, operands);
  });
}

/// How a convolution's channels are divided. Each group of each image is a convolution of its own.
struct Groups {
  explicit Groups(const Call& call)
      : per_image(call["groups"].integer()),
        count(call.type("x").dim(0) * per_image),
        inputs(call.type("weight").dim(1)),
        outputs(call.type("weight").dim(0) / per_image) {}

  std::int64_t per_image;
  std::int64_t count;
  std::int64_t inputs;
  std::int64_t outputs;
};

/// Calls `visit(i, i * step)` for each i below `length`. The usual steps get loops that can be vectorized.
template <typename Visit>
void for_each_step(std::int64_t length, std::int64_t step, const Visit& visit) {
  if (step == 1) {
    for (std::int64_t i = 0; i < length; ++i) visit(i, i);
  } else if (step == 2) {
    for (std::int64_t i = 0; i < length; ++i) visit(i, i * 2);
  } else {
    for (std::int64_t i = 0; i < length; ++i) visit(i, i * step);
  }
}

/// With one input channel in a group there is no matrix to multiply, so each tap scales the plane in place.
template <typename T>
void convolve_depthwise(const Groups& groups, const Windows& windows, const Operands<T>& operands) {
  const auto convolve_plane = [&](std::int64_t plane) {
    const T* in = operands.first + (plane / groups.outputs * windows.cells());
    const T* weights = operands.second + (plane % (groups.per_image * groups.outputs) * windows.taps());
    T* out = operands.sums + (plane * windows.count());
    for (std::int64_t tap = 0; tap < windows.taps(); ++tap) {
      const T weight = weights[tap];
      windows.for_each_run(tap, {0, windows.count()}, [&](std::int64_t window, std::int64_t cell, std::int64_t length) {
        for_each_step(length, windows.step(), [=](std::int64_t i, std::int64_t offset) {
          out[window + i] = kAdd(out[window + i], kMultiply(weight, in[cell + offset]));
        });
      });
    }
  };
  parallel_ranges(groups.count * groups.outputs, windows.count() * windows.taps(),
                  [&](std::int64_t first, std::int64_t last) {
                    for (std::int64_t plane = first; plane < last; ++plane) convolve_plane(plane);
                  });
}

/// A matrix with a row for each channel and tap, and a column for each window in `part`.
template <typename T>
std::vector<T> unfold(const T* planes, std::int64_t channels, const Windows& windows, IndexRange part) {
  std::vector<T> matrix(channels * windows.taps() * part.size());
  T* row = matrix.data();
  for (const T* plane = planes; plane != planes + (channels * windows.cells()); plane += windows.cells()) {
    for (std::int64_t tap = 0; tap < windows.taps(); ++tap, row += part.size()) {
      windows.for_each_run(tap, part, [&](std::int64_t window, std::int64_t cell, std::int64_t length) {
        T* out = row + (window - part.first);
        for_each_step(length, windows.step(),
                      [=](std::int64_t i, std::int64_t offset) { out[i] = plane[cell + offset]; });
      });
    }
  }
  return matrix;
}

Blocks blocks_of_windows(const Windows& windows, std::int64_t rows) {
  return {windows.count(), std::clamp<std::int64_t>(kUnfoldedElements / rows, 1, kBlockColumns)};
}

template <typename T>
void convolve(const Groups& groups, const Windows& windows, const Operands<T>& operands) {
  const std::int64_t depth = groups.inputs * windows.taps();
  const Blocks channels(groups.outputs, kBlockRows);
  for_each_tile(groups.count, channels, blocks_of_windows(windows, depth), depth, [&](const Tile& tile) {
    const T* planes = operands.first + (tile.matrix * groups.inputs * windows.cells());
    const T* weights =
        operands.second + (((tile.matrix % groups.per_image * groups.outputs) + tile.rows.first) * depth);
    T* out =
        operands.sums + (((tile.matrix * groups.outputs) + tile.rows.first) * windows.count()) + tile.columns.first;
    const auto multiply_by = [&](MatrixView<const T> columns) {
      multiply_add<T>({tile.rows.size(), depth, tile.columns.size()}, {weights, depth}, columns,
                      {out, windows.count()});
    };
    if (windows.is_identity()) {
      multiply_by({planes + tile.columns.first, windows.cells()});
    } else {
      multiply_by({unfold(planes, groups.inputs, windows, tile.columns).data(), tile.columns.size()});
    }
  });
}

Tensors run_conv(const KernelCall& call) {
  return sum_products(call, call.tensor("weight"), 1, [&](const auto& operands) {
    const Groups groups(call);
    const Windows windows(call, call.result_type(), call.type("x"));
    if (groups.inputs == 1) {
      convolve_depthwise(groups, windows, operands);
    } else {
      convolve(groups, windows, operands);
    }
  });
}

/// The reverse of `unfold`: adds each element of the matrix to the cell that it stands for.
template <typename T>
void fold(const T* row, std::int64_t channels, const Windows& windows, IndexRange part, T* planes) {
  for (T* plane = planes; plane != planes + (channels * windows.cells()); plane += windows.cells()) {
    for (std::int64_t tap = 0; tap < windows.taps(); ++tap, row += part.size()) {
      windows.for_each_run(tap, part, [&](std::int64_t window, std::int64_t cell, std::int64_t length) {
        for (std::int64_t i = 0; i < length; ++i) {
          T& sum = plane[cell + (i * windows.step())];
          sum = kAdd(sum, row[window - part.first + i]);
        }
      });
    }
  }
}

/// The weight is [out, kernel..., in / groups]. Windows overlap, so a thread takes whole output planes.
template <typename T>
void convolve_transposed(const Groups& groups, const Windows& windows, const Operands<T>& operands) {
  const Blocks channels(groups.outputs, ceil_div(kBlockRows, windows.taps()));
  const Blocks parts = blocks_of_windows(windows, channels.length * windows.taps());
  const Blocks whole(windows.count(), windows.count());
  for_each_tile(groups.count, channels, whole, groups.inputs * windows.taps(), [&](const Tile& tile) {
    const std::int64_t rows = tile.rows.size() * windows.taps();
    const std::int64_t channel = (tile.matrix % groups.per_image * groups.outputs) + tile.rows.first;
    const T* weights = operands.second + (channel * windows.taps() * groups.inputs);
    const T* in = operands.first + (tile.matrix * groups.inputs * windows.count());
    T* out = operands.sums + (((tile.matrix * groups.outputs) + tile.rows.first) * windows.cells());
    for (std::int64_t block = 0; block < parts.count; ++block) {
      const IndexRange part = parts[block];
      std::vector<T> matrix(rows * part.size());
      multiply_add<T>({rows, groups.inputs, part.size()}, {weights, groups.inputs}, {in + part.first, windows.count()},
                      {matrix.data(), part.size()});
      fold(matrix.data(), tile.rows.size(), windows, part, out);
    }
  });
}

Tensors run_conv_transpose(const KernelCall& call) {
  const Tensor& weight = call.tensor("weight");
  const AroundAxis around(weight.shape(), 1);
  const Tensor inputs_last = permute(weight.reshaped({around.outer, around.size, around.inner}), {0, 2, 1});
  return sum_products(call, inputs_last, 1, [&](const auto& operands) {
    convolve_transposed(Groups(call), Windows(call, call.type("x"), call.result_type()), operands);
  });
}

}  // namespace

std::vector<NamedKernel> product_kernels() {
  return {{"matmul", run_matmul}, {"linear", run_linear}, {"conv", run_conv}, {"conv_transpose", run_conv_transpose}};
}

}  // namespace rewrite
