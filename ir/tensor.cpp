#include "ir/tensor.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "ir/support/checked.hpp"
#include "ir/support/strided_copy.hpp"

namespace rewrite {
namespace {

std::int64_t to_integer(const Attr& number, DType dtype) {
  if (!number.is_float()) return number.is_bool() ? std::int64_t{number.boolean()} : number.integer();
  const double real = number.real();
  if (std::isnan(real)) return 0;
  if (real >= static_cast<double>(highest_integer(dtype))) return highest_integer(dtype);
  if (real <= static_cast<double>(lowest_integer(dtype))) return lowest_integer(dtype);
  return static_cast<std::int64_t>(real);
}

}  // namespace

Tensor::Tensor(Type type, Bytes bytes) : type_(type), bytes_(std::move(bytes)) {
  if (std::cmp_not_equal(bytes_.size(), type.bytes())) {
    throw error("{} needs {} bytes, but there are {}", to_string(type), type.bytes(), bytes_.size());
  }
  if (bytes_.is_deferred() && type.dtype() != DType::Bool) return;
  const auto given = bytes_.span();
  const bool odd_bools = type.dtype() == DType::Bool &&
                         std::any_of(given.begin(), given.end(), [](std::byte b) { return b > std::byte{1}; });
  if (!odd_bools && reinterpret_cast<std::uintptr_t>(given.data()) % byte_size(type.dtype()) == 0) return;
  Tensor copy = allocate(type);
  std::transform(given.begin(), given.end(), copy.mutable_data<std::byte>().begin(),
                 [&](std::byte b) { return odd_bools ? std::min(b, std::byte{1}) : b; });
  *this = std::move(copy);
}

Tensor Tensor::allocate(Type type) {
  if (type.bytes() > kMaxAllocatedBytes) throw error("{} is past the limit of 8 GiB for one tensor", to_string(type));
  Tensor tensor;
  tensor.type_ = type;
  tensor.bytes_ = Bytes::allocate(static_cast<std::size_t>(type.bytes()));
  return tensor;
}

Tensor Tensor::filled(Type type, const Attr& number) {
  Tensor tensor = allocate(type);
  if (type.size() == 0) return tensor;
  tensor.set(0, number);
  visit_storage(type.dtype(), [&]<typename T>(T) {
    const std::span<T> elements = tensor.mutable_data<T>();
    std::fill(elements.begin(), elements.end(), T{elements.front()});
  });
  return tensor;
}

Tensor Tensor::clone() const {
  Tensor copy = allocate(type_);
  std::ranges::copy(bytes_.span(), copy.mutable_data<std::byte>().begin());
  return copy;
}

Attr Tensor::at(std::int64_t index) const {
  return visit_storage(dtype(), [&]<typename T>(T) -> Attr {
    const T element = data<T>()[index];
    if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, double>) {
      return element;
    } else if constexpr (std::is_integral_v<T>) {
      return std::int64_t{element};
    } else {
      return double{static_cast<float>(element)};
    }
  });
}

void Tensor::set(std::int64_t index, const Attr& number) {
  visit_storage(dtype(), [&]<typename T>(T) {
    T& element = mutable_data<T>()[index];
    if constexpr (std::is_same_v<T, bool>) {
      element = number.real() != 0;
    } else if constexpr (std::is_integral_v<T>) {
      element = static_cast<T>(to_integer(number, dtype()));
    } else if constexpr (std::is_same_v<T, double>) {
      element = number.real();
    } else {
      element = T(static_cast<float>(number.real()));
    }
  });
}

bool Tensor::is_splat() const {
  const std::size_t width = byte_size(dtype());
  const auto repeats = [&](const Bytes& part) {
    return std::memcmp(part.data(), part.data() + width, part.size() - width) == 0;
  };
  // The first elements nearly always settle it, and then deferred contents needn't be computed.
  constexpr std::int64_t kFirstElements = 256;
  return size() > 0 && repeats(bytes_.peek(0, std::min(size(), kFirstElements) * width)) && repeats(bytes_);
}

bool operator==(const Tensor& a, const Tensor& b) { return a.type_ == b.type_ && a.bytes_ == b.bytes_; }

Tensor strided_tensor(Type type, const Bytes& storage, const Shape& strides, std::int64_t offset) {
  if (std::ssize(strides) != type.rank())
    throw error("{} can't have the strides {}", to_string(type), to_string(strides));
  if (type.size() == 0) return Tensor::allocate(type);

  // Axes of size 1 go, and neighbours that step as one merge, so that the inner loop is as long as it can be.
  Shape sizes{1};
  Shape steps{1};
  std::int64_t first = offset;
  std::int64_t last = offset;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const std::int64_t size = type.dim(axis);
    if (size == 1) continue;
    std::int64_t& end = strides[axis] < 0 ? first : last;
    end = checked_add(end, checked_mul(strides[axis], size - 1));
    if (sizes.back() == 1 || steps.back() == checked_mul(strides[axis], size)) {
      sizes.back() *= size;
      steps.back() = strides[axis];
    } else {
      sizes.push_back(size);
      steps.push_back(strides[axis]);
    }
  }
  const std::size_t width = byte_size(type.dtype());
  if (first < 0 || std::cmp_greater_equal(last, storage.size() / width)) {
    throw error("{} with strides {} at offset {} reaches outside its {} bytes", to_string(type), to_string(strides),
                offset, storage.size());
  }
  if (steps == Shape{1}) return {type, storage.slice(offset * width, type.bytes())};

  Tensor copy = Tensor::allocate(type);
  copy_strided(storage.data() + (offset * width), width, sizes, steps, copy.mutable_data<std::byte>().data());
  return {type, copy.bytes()};
}

}  // namespace rewrite
