#include "ir/type.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <unordered_map>

#include "ir/support/checked.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

std::int64_t count_elements(const Shape& shape) {
  if (shape.size() > kMaxRank) throw error("a tensor of rank {} is past the limit of {}", shape.size(), kMaxRank);
  // Empty axes are skipped, so that no product of some of the sizes can overflow either.
  std::int64_t extent = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) throw error("the shape {} has a negative size", to_string(shape));
    if (size > 0 && (__builtin_mul_overflow(extent, size, &extent) || extent > kMaxElements)) {
      throw error("the shape {} is past the limit of 2^44 elements", to_string(shape));
    }
  }
  return product(shape);
}

}  // namespace

Type::Type(DType dtype, const Shape& shape) {
  auto hash = static_cast<std::size_t>(dtype);
  for (const std::int64_t size : shape) hash = hash_combine(hash + 1, static_cast<std::size_t>(size));

  static std::mutex guard;
  // Never freed: that would only slow the exit.
  static auto& types = *new std::unordered_multimap<std::size_t, Data>();
  const std::scoped_lock lock(guard);
  for (auto [entry, end] = types.equal_range(hash); entry != end; ++entry) {
    if (entry->second.dtype == dtype && entry->second.shape == shape) {
      data_ = &entry->second;
      return;
    }
  }
  data_ = &types.emplace(hash, Data{dtype, shape, count_elements(shape), shape})->second;
}

std::string to_string(Type type) { return std::string(to_string(type.dtype())) + to_string(type.shape()); }

std::string to_string(const std::vector<Type>& types) {
  return joined(types, [](Type type) { return to_string(type); });
}

std::string to_string(const Shape& shape) { return "[" + joined(shape, ",") + "]"; }

std::int64_t product(std::span<const std::int64_t> sizes) {
  std::int64_t total = 1;
  for (const std::int64_t size : sizes) total = checked_mul(total, size);
  return total;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  const std::size_t lead = result.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& size = result[lead + axis];
    if (size == 1) {
      size = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != size) {
      throw error("the shapes {} and {} don't broadcast", to_string(a), to_string(b));
    }
  }
  return result;
}

Shape counting(std::int64_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), std::int64_t{0});
  return numbers;
}

bool is_permutation(const Shape& order) {
  std::vector<bool> seen(order.size());
  for (const std::int64_t axis : order) {
    if (axis < 0 || axis >= std::ssize(order) || seen[axis]) return false;
    seen[axis] = true;
  }
  return true;
}

Shape permuted(const Shape& values, const Shape& order) {
  Shape result(order.size());
  std::transform(order.begin(), order.end(), result.begin(), [&](std::int64_t axis) { return values[axis]; });
  return result;
}

Shape inverse_permutation(const Shape& order) {
  Shape inverse(order.size());
  for (std::int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

bool keeps_element_order(const Shape& shape, const Shape& order) {
  std::int64_t last = -1;
  for (const std::int64_t axis : order) {
    if (shape[axis] == 1) continue;
    if (axis < last) return false;
    last = axis;
  }
  return true;
}

}  // namespace rewrite
