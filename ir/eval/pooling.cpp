// Kernels for the pools and for resize, which all work on one spatial axis at a time.
#include "ir/eval/elementwise.hpp"
#include "ir/eval/window.hpp"

namespace rewrite {
namespace {

constexpr int kFirstSpatialAxis = 2;

/// The entry of a list argument for one spatial axis.
std::int64_t entry(const Call& call, std::string_view name, int axis) {
  return call[name].list()[axis - kFirstSpatialAxis].integer();
}

/// A pool's windows along one axis, without their padding.
struct PooledAxis {
  PooledAxis(const KernelCall& call, int pooled)
      : axis(pooled), dilation(call.op.find_param("dilation") ? entry(call, "dilation", axis) : 1) {
    const std::int64_t stride = entry(call, "stride", axis);
    const std::int64_t kernel = entry(call, "kernel", axis);
    const std::int64_t before = entry(call, "before", axis);
    for (std::int64_t i = 0; i < call.result_type().dim(axis); ++i) {
      const std::int64_t start = (i * stride) - before;
      const IndexRange taps = steps_inside(start, dilation, kernel, call.type("x").dim(axis));
      first_cells.push_back(start + (taps.first * dilation));
      counts.push_back(taps.size());
    }
  }

  int axis;
  std::int64_t dilation;
  Shape first_cells;
  Shape counts;
};

template <typename T, typename Combine>
Tensor pool_along(const Tensor& x, const PooledAxis& windows, T identity, Combine combine) {
  const AroundAxis around(x.shape(), windows.axis);
  const std::int64_t inner = around.inner;
  const std::int64_t count = std::ssize(windows.counts);
  Tensor pooled = Tensor::filled(with_dim(x.type(), windows.axis, count), identity);
  parallel_ranges(around.outer, around.size * inner, [&, inner](std::int64_t first, std::int64_t last) {
    T* out = pooled.mutable_data<T>().data() + (first * count * inner);
    for (std::int64_t outer = first; outer < last; ++outer) {
      for (std::int64_t window = 0; window < count; ++window, out += inner) {
        for (std::int64_t tap = 0; tap < windows.counts[window]; ++tap) {
          const std::int64_t cell = windows.first_cells[window] + (tap * windows.dilation);
          const T* in = x.data<T>().data() + (((outer * around.size) + cell) * inner);
          std::transform(out, out + inner, in, out, combine);
        }
      }
    }
  });
  return pooled;
}

Tensors run_max_pool(const KernelCall& call) {
  const Type result = call.result_type();
  Tensor pooled = widened(call.tensor("x"));
  visit_compute(result.dtype(), [&]<typename T>(T) {
    const T least = number_as<T>(least_value(result.dtype()));
    for (int axis = kFirstSpatialAxis; axis < result.rank(); ++axis) {
      pooled = pool_along(pooled, PooledAxis(call, axis), least, kMaximum);
    }
  });
  return {cast(pooled, result.dtype())};
}

Tensors run_avg_pool(const KernelCall& call) {
  const Type result = call.result_type();
  return {visit_float(result.dtype(), [&]<typename T>(T) {
    Tensor sums = widened(call.tensor("x"));
    Tensor counts = Tensor::filled(Type(DType::I64, {}), 1);
    for (int axis = kFirstSpatialAxis; axis < result.rank(); ++axis) {
      const PooledAxis windows(call, axis);
      sums = pool_along(sums, windows, T{0}, kAdd);
      counts = run_op("mul", {counts, along_axis(tensor_from(windows.counts), result, axis)});
    }
    // A window that lies wholly in the padding gives zero.
    return map_elements<T, 2>(result, Tensors{sums, cast(counts, sums.dtype())},
                              [](T sum, T count) { return sum / std::max(count, T{1}); });
  })};
}

Tensor resize_along(const KernelCall& call, const Tensor& x, int axis) {
  const std::int64_t step = entry(call, "step", axis);
  const std::int64_t offset = entry(call, "offset", axis);
  const std::int64_t unit = entry(call, "unit", axis);
  const std::int64_t last = x.type().dim(axis) - 1;
  Shape below;
  Shape above;
  std::vector<double> shares;
  for (std::int64_t i = 0; i < call.result_type().dim(axis); ++i) {
    const std::int64_t position = std::max<std::int64_t>((i * step) + offset, 0);
    below.push_back(std::min(position / unit, last));
    above.push_back(std::min(below.back() + 1, last));
    shares.push_back(below.back() == last ? 0 : static_cast<double>(position % unit) / static_cast<double>(unit));
  }
  Tensor lower = take(x, tensor_from(below), axis);
  if (call["mode"].string() == "nearest") return lower;

  const Tensors operands{lower, take(x, tensor_from(above), axis), along_axis(tensor_from(shares), x.type(), axis)};
  return visit_float(x.dtype(), [&]<typename T>(T) {
    return map_elements<T, 3>(lower.type().with_dtype(kDTypeOf<T>), operands,
                              [](T a, T b, T share) { return share == 0 ? a : (a * (1 - share)) + (b * share); });
  });
}

Tensors run_resize(const KernelCall& call) {
  Tensor resized = call.tensor("x");
  for (int axis = resized.type().rank(); axis-- > kFirstSpatialAxis;) resized = resize_along(call, resized, axis);
  return {cast(resized, call.result_type().dtype())};
}

/// These kernels list the windows along each axis, which must not start for a result that is empty or can't be held.
template <Kernel Run>
Tensors if_result_fits(const KernelCall& call) {
  if (Tensor result = Tensor::allocate(call.result_type()); result.size() == 0) return {result};
  return Run(call);
}

}  // namespace

std::vector<NamedKernel> pooling_kernels() {
  return {
      {"max_pool", if_result_fits<run_max_pool>},
      {"avg_pool", if_result_fits<run_avg_pool>},
      {"resize", if_result_fits<run_resize>},
  };
}

}  // namespace rewrite
