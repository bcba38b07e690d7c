// Kernels for the core ops that are sums of products: matmul, linear and the convolutions.
#include "ir/eval/compute.hpp"
#include "ir/eval/gemm.hpp"
#include "ir/eval/staging.hpp"
#include "ir/support/checked.hpp"
#include "ir/support/os/parallel.hpp"

namespace rewrite {
namespace {

/// Each task copies its columns anew, so rows are divided no finer than this.
constexpr std::int64_t kLeastRowsPerTask = 8 * kRowsAtOnce;
/// Enough that threads finish at about the same time.
constexpr std::int64_t kTasksPerThread = 4;
/// About how many multiply-adds in a matrix product take as long as touching one element elsewhere.
constexpr std::int64_t kProductsPerElement = 8;
/// So that a vector can be loaded at the last element.
constexpr std::int64_t kSpareElements = 16;

/// A transposed convolution's blocks. The order of its sums depends on the second, so that is fixed.
constexpr std::int64_t kSpreadRows = 192;
constexpr std::int64_t kSpreadColumns = 256;

IndexRange block_of(std::int64_t block, std::int64_t length, std::int64_t size) {
  return {block * length, std::min(size, (block + 1) * length)};
}

/// Computes `count` products of the same shape in parallel. `product_at(i)` describes one.
template <typename ProductAt>
void multiply_all(std::int64_t count, std::int64_t rows, const Scatter& right, const ProductAt& product_at) {
  const std::int64_t panels = ceil_div(right.columns(), kColumnsAtOnce);
  const std::int64_t wanted =
      threads_at_hand() == 1 ? 1 : ceil_div(kTasksPerThread * threads_at_hand(), count * panels);
  const std::int64_t height = std::max(kLeastRowsPerTask, ceil_div(rows, wanted * kRowsAtOnce) * kRowsAtOnce);
  const std::int64_t bands = ceil_div(rows, height);
  const std::int64_t cost =
      checked_mul(std::min(rows, height) * kColumnsAtOnce, ceil_div(std::ssize(right.rows), kProductsPerElement));
  parallel_ranges(count * bands * panels, cost, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      multiply(product_at(i / panels / bands), block_of(i / panels % bands, height, rows),
               block_of(i % panels, kColumnsAtOnce, right.columns()));
    }
  });
}

/// Two operands, a bias that may be null, and room for the result, all in their compute type.
template <typename T>
struct Operands {
  std::span<const T> first;
  std::span<const T> second;
  const T* bias;
  T* result;

  [[nodiscard]] const T* bias_from(std::int64_t channel) const { return bias == nullptr ? nullptr : bias + channel; }
};

/// Lets `compute(operands)` fill a tensor of the type `result`, whose `bias_axis` the call's bias follows.
template <typename Compute>
Tensor sum_products(const KernelCall& call, const Tensor& first, const Tensor& second, Type result,
                    std::int64_t bias_axis, const Compute& compute) {
  if (result.size() == 0) return Tensor::allocate(result);
  const Tensor bias = call.operands.size() > 2 ? widened(call.operands[2]) : Tensor();
  if (first.size() == 0 || second.size() == 0) {
    if (!bias) return Tensor::filled(result, 0);
    return broadcast_to(along_axis(cast(bias, result.dtype()), result, bias_axis), result.shape());
  }
  const Tensor wide_first = widened(first);
  const Tensor wide_second = widened(second);
  Tensor sums = Tensor::allocate(result.with_dtype(wide_first.dtype()));
  visit_compute(result.dtype(), [&]<typename T>(T) {
    compute(Operands<T>{wide_first.data<T>(), wide_second.data<T>(), bias ? bias.data<T>().data() : nullptr,
                        sums.mutable_data<T>().data()});
  });
  return cast(sums, result.dtype());
}

template <typename T>
void multiply_batches(std::int64_t batches, std::int64_t m, std::int64_t k, std::int64_t n,
                      const Operands<T>& operands) {
  const Scatter right = Scatter::row_major(k, n);
  multiply_all(batches, m, right, [&](std::int64_t i) {
    return Product<T>{&operands.first[i * m * k],
                      &operands.second[i * k * n],
                      std::to_address(operands.second.end()),
                      right,
                      operands.bias,
                      operands.result + (i * m * n)};
  });
}

Tensors run_matmul(const KernelCall& call) {
  const Type a = call.type("a");
  return {sum_products(call, call.tensor("a"), call.tensor("b"), call.result_type(), 0, [&](const auto& operands) {
    multiply_batches(a.dim(0), a.dim(1), a.dim(2), call.result_type().dim(2), operands);
  })};
}

/// Computes the transpose of the result, so that the weight is read as it lies.
Tensors run_linear(const KernelCall& call) {
  const Type result = call.result_type();
  if (result.size() == 0) return {Tensor::allocate(result)};
  const Tensor& weight = call.tensor("weight");
  const std::int64_t outputs = weight.type().dim(0);
  const std::int64_t inputs = weight.type().dim(1);
  const std::int64_t count = result.size() / outputs;
  const Tensor columns = permute(call.tensor("x").reshaped({count, inputs}), {1, 0});
  const Tensor sums =
      sum_products(call, weight, columns, result.with_shape({outputs, count}), 0,
                   [&](const auto& operands) { multiply_batches(1, outputs, inputs, count, operands); });
  return {permute(sums, {1, 0}).reshaped(result.shape())};
}

/// How a convolution's channels are divided. Each group of each image is a convolution of its own.
struct Groups {
  explicit Groups(const Call& call)
      : per_image(call["groups"].integer()),
        count(call.type("x").dim(0) * per_image),
        inputs(call.type("weight").dim(1)),
        outputs(call.type("weight").dim(0) / per_image) {}

  [[nodiscard]] std::int64_t first_output(std::int64_t group) const { return group % per_image * outputs; }

  std::int64_t per_image;
  std::int64_t count;
  std::int64_t inputs;
  std::int64_t outputs;
};

/// The first operand is the weight, and `planes` starts with the group's staged input.
template <typename T>
Product<T> group_product(const Groups& groups, std::int64_t group, const Scatter& windows, std::span<const T> planes,
                         const Operands<T>& operands) {
  const std::int64_t channel = groups.first_output(group);
  return {&operands.first[channel * std::ssize(windows.rows)],
          planes.data(),
          std::to_address(planes.end()),
          windows,
          operands.bias_from(channel),
          operands.result + (group * groups.outputs * windows.columns())};
}

/// Each plane is used once, so it is staged just before, and stays in the cache.
template <typename T>
void convolve_depthwise(const Groups& groups, const Staging& staging, const Operands<T>& operands) {
  const Scatter& windows = staging.windows();
  const std::int64_t cost = checked_mul(groups.outputs * windows.columns(), ceil_div(std::ssize(windows.rows), 4));
  parallel_ranges(groups.count, cost, [&](std::int64_t first, std::int64_t last) {
    std::vector<T> staged(staging.staged_cells() + kSpareElements);
    for (std::int64_t group = first; group < last; ++group) {
      staging.stage(&operands.second[group * staging.cells()], staged.data());
      const Product<T> product = group_product<T>(groups, group, windows, staged, operands);
      for (std::int64_t row = 0; row < groups.outputs; ++row) multiply_row(product, row);
    }
  });
}

template <typename T>
Tensor staged_planes(const Staging& staging, std::span<const T> planes) {
  const std::int64_t count = std::ssize(planes) / staging.cells();
  const std::int64_t size = staging.staged_cells();
  Tensor staged = Tensor::allocate(Type(kDTypeOf<T>, {count, size}));
  T* const out = staged.mutable_data<T>().data();
  parallel_ranges(count, size, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      std::fill_n(out + (i * size), size, T{0});
      staging.stage(&planes[i * staging.cells()], out + (i * size));
    }
  });
  return staged;
}

template <typename T>
void convolve(const Groups& groups, const Staging& staging, const Operands<T>& operands) {
  if (groups.inputs == 1 && groups.outputs < kRowsAtOnce) return convolve_depthwise(groups, staging, operands);
  const Tensor staged = staging.is_identity() ? Tensor() : staged_planes(staging, operands.second);
  const std::span<const T> planes = staged ? staged.data<T>() : operands.second;
  multiply_all(groups.count, groups.outputs, staging.windows(), [&](std::int64_t group) {
    return group_product(groups, group, staging.windows(),
                         planes.subspan(group * groups.inputs * staging.staged_cells()), operands);
  });
}

Tensors run_conv(const KernelCall& call) {
  return {sum_products(call, call.tensor("weight"), call.tensor("x"), call.result_type(), 1, [&](const auto& operands) {
    convolve(Groups(call), Staging(call, call.result_type()), operands);
  })};
}

/// Adds each element of a matrix, which has a row for each channel and tap and a column for each window in `part`, to
/// the cell that it stands for.
template <typename T>
void spread(const T* row, std::int64_t channels, const Windows& windows, IndexRange part, T* planes) {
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

/// The first operand is the weight, as [out, kernel..., in / groups]. Windows overlap, so a task takes whole planes.
template <typename T>
void convolve_transposed(const Groups& groups, const Windows& windows, const Operands<T>& operands) {
  const auto fill_planes = [&](std::int64_t group, IndexRange channels) {
    const std::int64_t channel = groups.first_output(group) + channels.first;
    const std::int64_t rows = channels.size() * windows.taps();
    T* out = operands.result + (((group * groups.outputs) + channels.first) * windows.cells());
    for (std::int64_t i = 0; i < channels.size(); ++i)
      std::fill_n(out + (i * windows.cells()), windows.cells(),
                  operands.bias == nullptr ? T{0} : operands.bias[channel + i]);
    Scatter inputs = Scatter::row_major(groups.inputs, windows.count());
    std::vector<T> matrix(rows * std::min(kSpreadColumns, windows.count()));
    for (std::int64_t block = 0; block * kSpreadColumns < windows.count(); ++block) {
      const IndexRange part = block_of(block, kSpreadColumns, windows.count());
      inputs.lines = {(group * groups.inputs * windows.count()) + part.first};
      inputs.width = part.size();
      multiply<T>({&operands.first[channel * windows.taps() * groups.inputs], operands.second.data(),
                   std::to_address(operands.second.end()), inputs, nullptr, matrix.data()},
                  {0, rows}, {0, part.size()});
      spread(matrix.data(), channels.size(), windows, part, out);
    }
  };
  const std::int64_t height = std::min(groups.outputs, ceil_div(kSpreadRows, windows.taps()));
  const std::int64_t bands = ceil_div(groups.outputs, height);
  const std::int64_t cost =
      checked_mul(height * windows.taps(), windows.count() * ceil_div(groups.inputs, kProductsPerElement));
  parallel_ranges(groups.count * bands, cost, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) fill_planes(i / bands, block_of(i % bands, height, groups.outputs));
  });
}

Tensors run_conv_transpose(const KernelCall& call) {
  const Tensor& weight = call.tensor("weight");
  const AroundAxis around(weight.shape(), 1);
  const Tensor inputs_last = permute(weight.reshaped({around.outer, around.size, around.inner}), {0, 2, 1});
  return {sum_products(call, inputs_last, call.tensor("x"), call.result_type(), 1, [&](const auto& operands) {
    convolve_transposed(Groups(call), Windows(call, call.type("x"), call.result_type()), operands);
  })};
}

}  // namespace

std::vector<NamedKernel> product_kernels() {
  return {{"matmul", run_matmul}, {"linear", run_linear}, {"conv", run_conv}, {"conv_transpose", run_conv_transpose}};
}

}  // namespace rewrite
