// Kernels for the core ops that combine elements along axes. Each moves its axes to the end and works on rows.
#include <array>
#include <numeric>

#include "ir/eval/compute.hpp"
#include "ir/eval/vectors.hpp"

namespace rewrite {
namespace {

/// Floats add up in f64, so that a long sum is as close as PyTorch's pairwise one.
template <typename T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, T, double>;

Shape order_ending_with(int rank, const Shape& axes) {
  Shape order;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::find(axes.begin(), axes.end(), axis) == axes.end()) order.push_back(axis);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  return order;
}

/// Calls `function(row, out)` for each row of `x` along `axes`, to fill the same row of a tensor of type `result`.
template <typename T, typename Out, typename Function>
Tensor map_rows(const Tensor& x, const Shape& axes, Type result, const Function& function) {
  if (result.size() == 0) return Tensor::allocate(result);
  const Shape order = order_ending_with(result.rank(), axes);
  const Tensor rows = widened(permute(x, order));
  const std::int64_t length = product(permuted(x.shape(), axes));
  const std::int64_t out_length = product(permuted(result.shape(), axes));
  Tensor mapped = Tensor::allocate(Type(kDTypeOf<Out>, permuted(result.shape(), order)));
  parallel_ranges(result.size() / out_length, length, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t row = first; row < last; ++row) {
      function(rows.data<T>().subspan(row * length, length),
               mapped.mutable_data<Out>().subspan(row * out_length, out_length));
    }
  });
  return permute(cast(mapped, result.dtype()), inverse_permutation(order));
}

/// Keeps several partial results, so that one step needn't wait for the last.
template <typename Total, typename T, typename Combine>
Total fold(std::span<const T> row, Total identity, Combine combine) {
  constexpr std::size_t kLanes = 8;
  const std::size_t blocks = row.size() / kLanes;
  const auto fold_blocks = [=, elements = row.data()] {
    std::array<Total, kLanes> lanes;
    lanes.fill(identity);
    for (std::size_t block = 0; block < blocks; ++block) {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kLanes; ++i) lanes[i] = combine(lanes[i], Total{elements[(block * kLanes) + i]});
    }
    return lanes;
  };
  const std::array<Total, kLanes> lanes = vectorized(fold_blocks);
  Total total = std::accumulate(lanes.begin(), lanes.end(), identity, combine);
  for (const T element : row.subspan(blocks * kLanes)) total = combine(total, Total{element});
  return total;
}

template <typename Combine>
Tensors reduce(const KernelCall& call, const Attr& identity, Combine combine) {
  return {visit_compute(call.result_type().dtype(), [&]<typename T>(T) {
    const auto start = number_as<Accumulator<T>>(identity);
    return map_rows<T, T>(call.tensor("x"), call["axes"].integers(), call.result_type(),
                          [&](std::span<const T> row, std::span<T> out) { out[0] = T(fold(row, start, combine)); });
  })};
}

Tensors run_mean(const KernelCall& call) {
  return {visit_float(call.result_type().dtype(), [&]<typename T>(T) {
    return map_rows<T, T>(call.tensor("x"), call["axes"].integers(), call.result_type(),
                          [](std::span<const T> row, std::span<T> out) {
                            out[0] = T(fold(row, 0.0, kAdd) / static_cast<double>(row.size()));
                          });
  })};
}

Tensors run_cumsum(const KernelCall& call) {
  return {visit_compute(call.result_type().dtype(), [&]<typename T>(T) {
    return map_rows<T, T>(call.tensor("x"), {call["axis"].integer()}, call.result_type(),
                          [](std::span<const T> row, std::span<T> out) {
                            Accumulator<T> total = 0;
                            for (std::size_t i = 0; i < row.size(); ++i) {
                              total = kAdd(total, Accumulator<T>{row[i]});
                              out[i] = T(total);
                            }
                          });
  })};
}

/// An order in which NaN is the greatest.
template <typename T>
bool ranks_below(T a, T b) {
  return a < b || (is_nan(b) && !is_nan(a));
}

Tensors run_argmax(const KernelCall& call) {
  return {visit_compute(call.type("x").dtype(), [&]<typename T>(T) {
    return map_rows<T, std::int64_t>(call.tensor("x"), {call["axis"].integer()}, call.result_type(),
                                     [](std::span<const T> row, std::span<std::int64_t> out) {
                                       out[0] = std::max_element(row.begin(), row.end(), ranks_below<T>) - row.begin();
                                     });
  })};
}

template <typename T>
Shape top_positions(std::span<const T> row, std::size_t count, bool largest) {
  Shape positions = counting(std::ssize(row));
  const auto comes_first = [&](std::int64_t a, std::int64_t b) {
    if (ranks_below(row[a], row[b])) return !largest;
    return ranks_below(row[b], row[a]) ? largest : a < b;
  };
  std::partial_sort(positions.begin(), positions.begin() + count, positions.end(), comes_first);
  positions.resize(count);
  return positions;
}

Tensors run_topk(const KernelCall& call) {
  const Tensor& x = call.tensor("x");
  const std::int64_t axis = call["axis"].integer();
  const bool largest = call["largest"].boolean();
  const Tensor indices = visit_compute(x.dtype(), [&]<typename T>(T) {
    return map_rows<T, std::int64_t>(
        x, {axis}, call.result_types[1], [&](std::span<const T> row, std::span<std::int64_t> out) {
          std::copy_n(top_positions(row, out.size(), largest).begin(), out.size(), out.begin());
        });
  });
  const AroundAxis around(x.shape(), axis);
  const std::int64_t per_outer = indices.type().dim(axis) * around.inner;
  Shape flat(indices.size());
  for (std::int64_t i = 0; i < indices.size(); ++i) {
    flat[i] = ((((i / per_outer) * around.size) + indices.data<std::int64_t>()[i]) * around.inner) + (i % around.inner);
  }
  return {take(x.reshaped({x.size()}), tensor_from(flat).reshaped(indices.shape()), 0), indices};
}

}  // namespace

std::vector<NamedKernel> reduction_kernels() {
  return {
      {"sum", [](const KernelCall& call) { return reduce(call, 0, kAdd); }},
      {"prod", [](const KernelCall& call) { return reduce(call, 1, kMultiply); }},
      {"mean", run_mean},
      {"amax", [](const KernelCall& call) { return reduce(call, least_value(call.type("x").dtype()), kMaximum); }},
      {"amin", [](const KernelCall& call) { return reduce(call, greatest_value(call.type("x").dtype()), kMinimum); }},
      {"argmax", run_argmax},
      {"cumsum", run_cumsum},
      {"topk", run_topk},
  };
}

}  // namespace rewrite
