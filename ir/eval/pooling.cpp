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
      : axis(pooled),
        dilation(call.op.find_param("dilation") ? entry(call, "dilation", axis) : 1),
        stride(entry(call, "stride", axis)),
        kernel(entry(call, "kernel", axis)),
        before(entry(call, "before", axis)) {
    for (std::int64_t i = 0; i < call.result_type().dim(axis); ++i) {
      const std::int64_t start = (i * stride) - before;
      const IndexRange taps = steps_inside(start, dilation, kernel, call.type("x").dim(axis));
      first_cells.push_back(start + (taps.first * dilation));
      counts.push_back(taps.size());
    }
  }

  int axis;
  std::int64_t dilation;
  std::int64_t stride;
  std::int64_t kernel;
  std::int64_t before;
  Shape first_cells;
  Shape counts;
};

/// Combines `count` elements with cells that are `step` apart. The usual steps get loops that can be vectorized.
template <typename T, typename Combine>
void combine_run(T* out, const T* in, std::int64_t step, std::int64_t count, Combine combine) {
  vectorized([=] {
    if (step == 1) {
      for (std::int64_t i = 0; i < count; ++i) out[i] = combine(out[i], in[i]);
    } else if (step == 2) {
      for (std::int64_t i = 0; i < count; ++i) out[i] = combine(out[i], in[i * 2]);
    } else {
      for (std::int64_t i = 0; i < count; ++i) out[i] = combine(out[i], in[i * step]);
    }
  });
}

/// Elements of a row of the result, and the cells that one tap adds to them.
struct PooledRun {
  std::int64_t element;
  std::int64_t cell;
  std::int64_t step;
  std::int64_t length;
};

/// Along the last axis a run is one tap of many windows, unless those are few. Elsewhere it spans the inner axes.
template <typename Visit>
void for_each_run(const PooledAxis& windows, const AroundAxis& around, const Visit& visit) {
  const std::int64_t count = std::ssize(windows.counts);
  if (around.inner == 1 && windows.kernel <= count) {
    for (std::int64_t tap = 0; tap < windows.kernel; ++tap) {
      const std::int64_t start = (tap * windows.dilation) - windows.before;
      const IndexRange inside = steps_inside(start, windows.stride, count, around.size);
      if (inside.size() > 0)
        visit(PooledRun{inside.first, start + (inside.first * windows.stride), windows.stride, inside.size()});
    }
    return;
  }
  for (std::int64_t window = 0; window < count; ++window) {
    for (std::int64_t tap = 0; tap < windows.counts[window]; ++tap) {
      const std::int64_t cell = windows.first_cells[window] + (tap * windows.dilation);
      visit(PooledRun{window * around.inner, cell * around.inner, 1, around.inner});
    }
  }
}

template <typename T, typename Combine>
Tensor pool_along(const Tensor& x, const PooledAxis& windows, T identity, Combine combine) {
  const AroundAxis around(x.shape(), windows.axis);
  const std::int64_t cells = around.size * around.inner;
  const std::int64_t elements = std::ssize(windows.counts) * around.inner;
  Tensor pooled = Tensor::allocate(with_dim(x.type(), windows.axis, std::ssize(windows.counts)));
  const T* const in = x.data<T>().data();
  T* const out = pooled.mutable_data<T>().data();
  parallel_ranges(around.outer, cells, [&](std::int64_t first, std::int64_t last) {
    std::fill(out + (first * elements), out + (last * elements), identity);
    for_each_run(windows, around, [&](const PooledRun& run) {
      for (std::int64_t row = first; row < last; ++row)
        combine_run(out + (row * elements) + run.element, in + (row * cells) + run.cell, run.step, run.length, combine);
    });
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
