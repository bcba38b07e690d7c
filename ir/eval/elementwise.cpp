#include "ir/eval/elementwise.hpp"

#include <cstring>
#include <limits>

namespace rewrite {
namespace {

/// Small enough that the blocks of all operands stay in the first-level cache.
constexpr std::int64_t kBlockElements = 1024;

struct alignas(64) Block {
  std::array<std::byte, kBlockElements * sizeof(double)> bytes;
};

template <typename To, typename From>
To saturated(From real) {
  constexpr To kLowest = std::numeric_limits<To>::lowest();
  constexpr To kHighest = std::numeric_limits<To>::max();
  const From number = is_nan(real) ? 0 : real;
  const From raised = number < From(kLowest) ? From(kLowest) : number;
  if constexpr (sizeof(To) < sizeof(std::int32_t)) {
    return static_cast<To>(raised > From(kHighest) ? From(kHighest) : raised);
  } else {
    // As a float, the highest value may round up to one that is out of range.
    return raised >= From(kHighest) ? kHighest : static_cast<To>(raised);
  }
}

template <typename To, typename From>
To converted(From value) {
  if constexpr (std::is_class_v<From>) {
    return converted<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    return saturated<To>(value);
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): these are numbers
  }
}

using Converter = void (*)(const void* from, void* to, std::int64_t count);

template <typename To, typename From>
void convert(const void* from, void* to, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) static_cast<To*>(to)[i] = converted<To>(static_cast<const From*>(from)[i]);
}

template <typename From>
void convert_to_i48(const void* from, void* to, std::int64_t count) {
  constexpr std::int64_t kHalfRange = std::int64_t{1} << 47;
  convert<std::int64_t, From>(from, to, count);
  for (std::int64_t& value : std::span(static_cast<std::int64_t*>(to), count)) {
    value = std::is_integral_v<From> ? (value << 16) >> 16 : std::clamp(value, -kHalfRange, kHalfRange - 1);
  }
}

/// Null when there is nothing to convert.
Converter widener(DType stored, DType computed) {
  if (stored == computed) return nullptr;
  return visit_compute(computed, [&]<typename To>(To) {
    return visit_storage(stored, []<typename From>(From) -> Converter { return convert<To, From>; });
  });
}

Converter narrower(DType computed, DType stored) {
  if (stored == computed) return nullptr;
  return visit_compute(computed, [&]<typename From>(From) -> Converter {
    if (stored == DType::I48) return convert_to_i48<From>;
    return visit_storage(stored, []<typename To>(To) -> Converter { return convert<To, From>; });
  });
}

template <typename T>
void fill_with(const std::byte* element, std::byte* to, std::int64_t count) {
  vectorized([=] { std::fill_n(reinterpret_cast<T*>(to), count, T{*reinterpret_cast<const T*>(element)}); });
}

/// Reads an operand as if it had the result's shape and the compute dtype.
class BlockReader {
 public:
  BlockReader(const Tensor& operand, Type result, DType computed)
      : data_(operand.bytes().data()),
        width_(static_cast<std::int64_t>(byte_size(operand.dtype()))),
        widen_(widener(operand.dtype(), computed)),
        fill_(visit_storage(operand.dtype(), []<typename T>(T) { return &fill_with<T>; })) {
    std::int64_t stride = width_;
    for (int back = 1; back <= result.rank(); ++back) {
      const std::int64_t size = result.dim(result.rank() - back);
      if (size == 1) continue;
      const bool repeats = back > operand.type().rank() || operand.type().dim(operand.type().rank() - back) == 1;
      if (axes_.empty() || repeats != (axes_.back().step == 0)) axes_.push_back({1, repeats ? 0 : stride});
      axes_.back().size *= size;
      if (!repeats) stride *= size;
    }
    if (axes_.empty()) axes_.push_back({1, width_});
  }

  /// The elements from `first` on, either where they are or in `buffer`.
  const void* read(std::int64_t first, std::int64_t count, Block& buffer) const {
    if (widen_ == nullptr) return gather(first, count, buffer);
    Block stored;
    widen_(gather(first, count, stored), &buffer, count);
    return &buffer;
  }

 private:
  /// Neighbouring axes that all repeat, or all don't, merged into one. The step is in bytes.
  struct Axis {
    std::int64_t size;
    std::int64_t step;
  };

  const void* gather(std::int64_t first, std::int64_t count, Block& buffer) const {
    std::array<std::int64_t, kMaxRank> position{};
    std::int64_t row_start = 0;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      position[axis] = first % axes_[axis].size;
      first /= axes_[axis].size;
      if (axis > 0) row_start += position[axis] * axes_[axis].step;
    }
    const Axis row = axes_.front();
    for (std::int64_t done = 0; done < count; position[0] = 0) {
      const std::byte* from = data_ + row_start + (position[0] * row.step);
      const std::int64_t length = std::min(count - done, row.size - position[0]);
      if (row.step == 0) {
        fill_(from, buffer.bytes.data() + (done * width_), length);
      } else if (length == count) {
        return from;
      } else {
        std::memcpy(buffer.bytes.data() + (done * width_), from, length * width_);
      }
      done += length;
      for (std::size_t axis = 1; axis < axes_.size(); ++axis) {
        row_start += axes_[axis].step;
        if (++position[axis] < axes_[axis].size) break;
        row_start -= axes_[axis].step * axes_[axis].size;
        position[axis] = 0;
      }
    }
    return &buffer;
  }

  const std::byte* data_;
  std::int64_t width_;
  Converter widen_;
  void (*fill_)(const std::byte*, std::byte*, std::int64_t);
  std::vector<Axis> axes_;  ///< innermost first
};

}  // namespace

Tensor map_blocks(Type result, DType computed, std::span<const Tensor> operands, const BlockLoop& loop) {
  Tensor mapped = Tensor::allocate(result);
  std::vector<BlockReader> readers;
  for (const Tensor& operand : operands) readers.emplace_back(operand, result, computed);
  const Converter narrow = narrower(computed, result.dtype());
  const std::size_t width = byte_size(result.dtype());
  parallel_ranges(result.size(), 1, [&](std::int64_t first, std::int64_t last) {
    std::array<Block, kMaxMappedOperands> buffers;
    Block wide;
    for (; first < last; first += kBlockElements) {
      const std::int64_t count = std::min(kBlockElements, last - first);
      BlockOperands in{};
      for (std::size_t i = 0; i < readers.size(); ++i) in[i] = readers[i].read(first, count, buffers[i]);
      std::byte* out = mapped.mutable_data<std::byte>().data() + (first * width);
      loop(in, narrow != nullptr ? wide.bytes.data() : out, count);
      if (narrow != nullptr) narrow(&wide, out, count);
    }
  });
  return mapped;
}

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  // An integer is rounded to a float as it is read, which spares a pass over 64-bit elements.
  const DType computed = compute_dtype(is_float(x.dtype()) ? x.dtype() : dtype);
  const std::size_t width = byte_size(computed);
  return map_blocks(
      x.type().with_dtype(dtype), computed, {&x, 1},
      [&](const BlockOperands& in, void* out, std::int64_t count) { std::memcpy(out, in[0], count * width); });
}

}  // namespace rewrite
