#include "ir/ops/builtin.hpp"

#include <algorithm>

namespace rewrite {

int axis_argument(const Call& call, std::string_view name, Type type) {
  const std::int64_t axis = call[name].integer();
  if (axis < 0 || axis >= type.rank()) throw error("`{}` is {}, which is no axis of {}", name, axis, to_string(type));
  return static_cast<int>(axis);
}

Shape list_argument(const Call& call, std::string_view name, std::int64_t count, std::int64_t least) {
  Shape items = call[name].integers();
  if (std::ssize(items) != count) throw error("`{}` needs {} entries, but is {}", name, count, to_string(items));
  if (std::any_of(items.begin(), items.end(), [&](std::int64_t item) { return item < least || item > kMaxElements; })) {
    throw error("the entries of `{}` must be between {} and 2^44, but it is {}", name, least, to_string(items));
  }
  return items;
}

DType common_dtype(const Call& call) {
  const DType dtype = call.operand_types.front().dtype();
  for (const Type type : call.operand_types) {
    if (type.dtype() != dtype) throw error("its operands mix {} and {}", to_string(dtype), to_string(type.dtype()));
  }
  return dtype;
}

void require_rank(Type type, int rank, std::string_view name) {
  if (type.rank() != rank) throw error("`{}` must have rank {}, but is {}", name, rank, to_string(type));
}

void require_numbers(Type type) {
  if (type.dtype() == DType::Bool) throw error("it takes numbers, not bool");
}

Shape matmul_shape(const Call& call) {
  const Type a = call.type("a");
  const Type b = call.type("b");
  require_rank(a, 3, "a");
  require_rank(b, 3, "b");
  if (a.dim(0) != b.dim(0) || a.dim(2) != b.dim(1)) throw error("{} and {} don't multiply", to_string(a), to_string(b));
  return {a.dim(0), a.dim(1), b.dim(2)};
}

double matrix_macs(const Call& call, Type result) {
  return static_cast<double>(result.size()) * static_cast<double>(call.operand_types.front().shape().back());
}

double filter_macs(const Call& call, Type cells, int channel_axis) {
  return static_cast<double>(cells.size()) * static_cast<double>(call.type("weight").size()) /
         static_cast<double>(std::max<std::int64_t>(cells.dim(channel_axis), 1));
}

void require_float(Type type) {
  if (!is_float(type.dtype())) throw error("it takes floats, not {}", to_string(type));
}

}  // namespace rewrite
