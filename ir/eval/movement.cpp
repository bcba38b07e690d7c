// Kernels for the core ops that make or move elements without computing on them.
#include <cstring>
#include <numeric>

#include "ir/eval/compute.hpp"
#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

/// A tensor's bytes as [outer, positions along one axis, a row of everything inside it].
class Rows {
 public:
  Rows(Type type, std::int64_t axis)
      : around_(type.shape(), axis), row_bytes_(around_.inner * static_cast<std::int64_t>(byte_size(type.dtype()))) {}

  /// Zero for an empty tensor, whose other axes may be too long to walk.
  [[nodiscard]] std::int64_t outer() const { return around_.size * row_bytes_ == 0 ? 0 : around_.outer; }
  [[nodiscard]] std::int64_t offset(std::int64_t outer, std::int64_t position) const {
    return ((outer * around_.size) + position) * row_bytes_;
  }
  [[nodiscard]] std::int64_t row_bytes() const { return row_bytes_; }

 private:
  AroundAxis around_;
  std::int64_t row_bytes_;
};

Tensor checked_indices(const Tensor& indices, Type x, std::int64_t axis) {
  Tensor wide = widened(indices);
  for (const std::int64_t index : wide.data<std::int64_t>()) {
    if (index < 0 || index >= x.dim(axis)) {
      throw error("the index {} is out of range for axis {} of {}", index, axis, to_string(x));
    }
  }
  return wide;
}

void add_row(DType computed, const std::byte* from, std::byte* to, std::int64_t bytes) {
  visit_compute(computed, [&]<typename T>(T) {
    T* sums = reinterpret_cast<T*>(to);
    std::transform(sums, sums + (bytes / sizeof(T)), reinterpret_cast<const T*>(from), sums, kAdd);
  });
}

Tensors run_put(const KernelCall& call) {
  const std::int64_t axis = call["axis"].integer();
  const bool accumulate = call["accumulate"].boolean();
  const Tensor x = accumulate ? widened(call.tensor("x")) : call.tensor("x");
  const Tensor values = cast(call.tensor("values"), x.dtype());
  const Tensor indices = checked_indices(call.tensor("indices"), call.type("x"), axis);

  Tensor result = x.clone();
  std::byte* out = result.mutable_data<std::byte>().data();
  const Rows from(values.type(), axis);
  const Rows to(x.type(), axis);
  for (std::int64_t outer = 0; outer < from.outer(); ++outer) {
    for (std::int64_t i = 0; i < indices.size(); ++i) {
      const std::byte* row = values.bytes().data() + from.offset(outer, i);
      std::byte* place = out + to.offset(outer, indices.data<std::int64_t>()[i]);
      if (accumulate) {
        add_row(x.dtype(), row, place, to.row_bytes());
      } else {
        std::memcpy(place, row, to.row_bytes());
      }
    }
  }
  return {cast(result, call.result_type().dtype())};
}

Tensors run_iota(const KernelCall& call) {
  Tensor counted = Tensor::allocate(call.result_type().with_dtype(DType::I64));
  const std::span<std::int64_t> elements = counted.mutable_data<std::int64_t>();
  std::iota(elements.begin(), elements.end(), std::int64_t{0});
  return {cast(counted, call.result_type().dtype())};
}

}  // namespace

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  Shape strides = row_major_strides(x.shape());
  for (int axis = 0; axis < x.type().rank(); ++axis) {
    if (x.type().dim(axis) == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  return strided_tensor(x.type().with_shape(shape), x.bytes(), strides, 0);
}

Tensor permute(const Tensor& x, const Shape& order) {
  const Type result = x.type().with_shape(permuted(x.shape(), order));
  return strided_tensor(result, x.bytes(), permuted(row_major_strides(x.shape()), order), 0);
}

Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t stop, std::int64_t step) {
  const std::int64_t count = ceil_div(stop - start, step);
  Shape strides = row_major_strides(x.shape());
  const std::int64_t offset = start * strides[axis];
  if (count > 1) strides[axis] *= step;
  return strided_tensor(with_dim(x.type(), axis, count), x.bytes(), strides, offset);
}

Tensor reverse(const Tensor& x, std::int64_t axis) {
  Shape strides = row_major_strides(x.shape());
  const std::int64_t offset = (x.type().dim(axis) - 1) * strides[axis];
  strides[axis] = -strides[axis];
  return strided_tensor(x.type(), x.bytes(), strides, offset);
}

Tensor concat(std::span<const Tensor> parts, std::int64_t axis) {
  std::int64_t total = 0;
  for (const Tensor& part : parts) total += part.type().dim(axis);
  Tensor joined = Tensor::allocate(with_dim(parts.front().type(), axis, total));
  const Rows to(joined.type(), axis);
  std::int64_t position = 0;
  for (const Tensor& part : parts) {
    const Rows from(part.type(), axis);
    const std::int64_t length = part.type().dim(axis);
    for (std::int64_t outer = 0; outer < from.outer(); ++outer) {
      std::memcpy(joined.mutable_data<std::byte>().data() + to.offset(outer, position),
                  part.bytes().data() + from.offset(outer, 0), length * from.row_bytes());
    }
    position += length;
  }
  return joined;
}

Tensor repeat(const Tensor& x, const Shape& times) {
  Shape shape = x.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= times[axis];
  if (product(shape) == 0) return Tensor::allocate(x.type().with_shape(shape));

  Tensor tiled = x;
  for (std::int64_t axis = x.type().rank(); axis-- > 0;) {
    if (times[axis] == 1) continue;
    const AroundAxis around(tiled.shape(), axis);
    const std::int64_t tile = around.size * around.inner;
    tiled = broadcast_to(tiled.reshaped({around.outer, 1, tile}), {around.outer, times[axis], tile})
                .reshaped(with_dim(tiled.type(), axis, shape[axis]).shape());
  }
  return tiled;
}

Tensor pad(const Tensor& x, const Shape& before, const Shape& after, const Attr& value) {
  Tensor padded = x;
  for (std::int64_t axis = x.type().rank(); axis-- > 0;) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const auto border = [&](std::int64_t size) { return Tensor::filled(with_dim(padded.type(), axis, size), value); };
    padded = concat(Tensors{border(before[axis]), padded, border(after[axis])}, axis);
  }
  return padded;
}

Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  const Tensor positions = checked_indices(indices, x.type(), axis);
  Tensor taken = Tensor::allocate(with_dim(x.type(), axis, positions.size()));
  const Rows from(x.type(), axis);
  const Rows to(taken.type(), axis);
  std::byte* out = taken.mutable_data<std::byte>().data();
  for (std::int64_t outer = 0; outer < to.outer(); ++outer) {
    for (const std::int64_t position : positions.data<std::int64_t>()) {
      out = std::copy_n(x.bytes().data() + from.offset(outer, position), from.row_bytes(), out);
    }
  }
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return taken.reshaped(shape);
}

std::vector<NamedKernel> movement_kernels() {
  return {
      {"fill", [](const KernelCall& call) { return Tensors{Tensor::filled(call.result_type(), call["value"])}; }},
      {"host.scratch", [](const KernelCall& call) { return Tensors{Tensor::filled(call.result_type(), 0)}; }},
      {"iota", run_iota},
      {"view", [](const KernelCall& call) { return Tensors{Tensor(call.result_type(), call.tensor("x").bytes())}; }},
      {"permute", [](const KernelCall& call) { return Tensors{permute(call.tensor("x"), call["order"].integers())}; }},
      {"slice",
       [](const KernelCall& call) {
         return Tensors{slice(call.tensor("x"), call["axis"].integer(), call["start"].integer(), call["stop"].integer(),
                              call["step"].integer())};
       }},
      {"concat", [](const KernelCall& call) { return Tensors{concat(call.operands, call["axis"].integer())}; }},
      {"repeat", [](const KernelCall& call) { return Tensors{repeat(call.tensor("x"), call["times"].integers())}; }},
      {"pad",
       [](const KernelCall& call) {
         return Tensors{pad(call.tensor("x"), call["before"].integers(), call["after"].integers(), call["value"])};
       }},
      {"reverse", [](const KernelCall& call) { return Tensors{reverse(call.tensor("x"), call["axis"].integer())}; }},
      {"take",
       [](const KernelCall& call) {
         return Tensors{take(call.tensor("x"), call.tensor("indices"), call["axis"].integer())};
       }},
      {"put", run_put},
  };
}

}  // namespace rewrite
