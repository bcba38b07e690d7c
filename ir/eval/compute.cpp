#include "ir/eval/compute.hpp"

#include <limits>

#include "ir/support/checked.hpp"
#include "ir/support/os/parallel.hpp"

namespace rewrite {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// Enough work to pay for handing it to another thread.
constexpr std::int64_t kElementsPerRange = std::int64_t{1} << 15;

}  // namespace

Attr least_value(DType dtype) { return is_float(dtype) ? Attr(-kInfinity) : Attr(lowest_integer(dtype)); }

Attr greatest_value(DType dtype) { return is_float(dtype) ? Attr(kInfinity) : Attr(highest_integer(dtype)); }

Tensor along_axis(const Tensor& values, Type type, std::int64_t axis) {
  Shape shape(type.rank(), 1);
  shape[axis] = values.size();
  return values.reshaped(shape);
}

AroundAxis::AroundAxis(const Shape& shape, std::int64_t axis)
    : outer(product(std::span(shape).first(axis))),
      size(shape[axis]),
      inner(product(std::span(shape).subspan(axis + 1))) {}

Type with_dim(Type type, std::int64_t axis, std::int64_t size) {
  Shape shape = type.shape();
  shape[axis] = size;
  return type.with_shape(shape);
}

void parallel_ranges(std::int64_t count, std::int64_t cost,
                     const std::function<void(std::int64_t, std::int64_t)>& work) {
  const std::int64_t length = ceil_div(kElementsPerRange, std::max<std::int64_t>(cost, 1));
  parallel_for(ceil_div(count, length), [&](std::int64_t i) { work(i * length, std::min(count, (i + 1) * length)); });
}

}  // namespace rewrite
