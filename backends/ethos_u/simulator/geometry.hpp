// Where the elements of a feature map lie, and how a kernel moves over them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rewrite::ethos_u::npu {

/// The chip's own memory, which holds tables. A stream numbers only the regions below it.
constexpr int kInternalRegion = 8;

/// As `fast scratch`.
[[nodiscard]] std::string region_name(int region);

/// Neighbouring bytes of a region.
struct Block {
  int region = 0;
  std::int64_t address = 0;
  std::int64_t bytes = 0;

  [[nodiscard]] std::int64_t end() const { return address + bytes; }
};

/// With both its ends.
struct Interval {
  std::int64_t low = 0;
  std::int64_t high = 0;

  [[nodiscard]] std::int64_t magnitude() const { return std::max(-low, high); }
  [[nodiscard]] bool covers(Interval other) const { return low <= other.low && other.high <= high; }
  bool operator==(const Interval&) const = default;
};

/// The low `bits` of a value, as two's complement.
[[nodiscard]] constexpr std::int64_t sign_extended(std::uint64_t value, int bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

struct ElementType {
  int bytes = 1;
  bool is_signed = true;

  [[nodiscard]] int bits() const { return 8 * bytes; }
  /// For at most 32 bits.
  [[nodiscard]] Interval range() const;
  /// What is left of a value that is stored as this type.
  [[nodiscard]] std::int64_t wrap(std::int64_t value) const {
    const int spare = 64 - bits();
    const std::uint64_t top = static_cast<std::uint64_t>(value) << spare;
    return is_signed ? static_cast<std::int64_t>(top) >> spare : static_cast<std::int64_t>(top >> spare);
  }
  bool operator==(const ElementType&) const = default;
};

constexpr ElementType kUint8{1, false};
constexpr ElementType kInt8{1, true};
constexpr ElementType kInt16{2, true};
constexpr ElementType kInt32{4, true};

struct Extent {
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::int64_t depth = 1;

  [[nodiscard]] std::int64_t pixels() const { return height * width; }
  [[nodiscard]] std::int64_t size() const { return pixels() * depth; }
  [[nodiscard]] std::array<std::int64_t, 3> sizes() const { return {height, width, depth}; }
  bool operator==(const Extent&) const = default;
};

[[nodiscard]] std::string to_string(ElementType type);
[[nodiscard]] std::string to_string(Extent extent);

/// So many channels lie side by side in either layout.
constexpr std::int64_t kBrickDepth = 16;

/// A chained map goes from one operation to the next inside the chip.
enum class Storage : std::uint8_t { Memory, Chained, None };

/// An input (IFM, IFM2) or the output (OFM) of an operation. In memory it is cut into at most four tiles: a left and a
/// right one at the top, and one below each. That is how a rolling buffer wraps around.
struct FeatureMap {
  std::string_view name;
  ElementType type;
  Extent shape;
  std::int64_t zero_point = 0;
  Storage storage = Storage::Memory;
  int region = 0;           ///< or the number of the chain's buffer
  bool is_bricked = false;  ///< NHCWB16, and not NHWC
  std::array<std::int64_t, 4> bases{};
  std::int64_t left_width = 0;
  std::array<std::int64_t, 2> top_heights{};
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  std::int64_t brick_stride = 0;

  /// It is empty if the tile isn't used.
  [[nodiscard]] Extent tile_shape(std::size_t tile) const;
  /// Of a pixel's first channel.
  [[nodiscard]] std::int64_t address(std::int64_t row, std::int64_t column) const {
    const bool is_right = column >= left_width;
    const std::int64_t top_height = top_heights[is_right ? 1 : 0];
    const bool is_below = row >= top_height;
    return bases[(is_right ? 1 : 0) + (is_below ? 2 : 0)] + ((is_below ? row - top_height : row) * row_stride) +
           ((is_right ? column - left_width : column) * column_stride);
  }
  [[nodiscard]] std::int64_t channel_offset(std::int64_t channel) const {
    return (channel / kBrickDepth * brick_stride) + (channel % kBrickDepth * type.bytes);
  }
  /// The least block that holds a pixel at address 0.
  [[nodiscard]] Block pixel_bounds() const;
  /// The least block that holds all its elements. It is empty if none is in memory.
  [[nodiscard]] Block bounds() const;
  /// Of its values less the zero point, for at most 32 bits.
  [[nodiscard]] Interval range() const { return {type.range().low - zero_point, type.range().high - zero_point}; }
};

/// Doubles the input's height and width, by repeating each element or by following it with a zero.
enum class Upscaling : std::uint8_t { None, Nearest, Zeros };

/// In place of a row or a column of the input.
constexpr std::int64_t kPadding = -1;
constexpr std::int64_t kInsertedZero = -2;

/// A kernel's movement along the rows or the columns.
struct Slide {
  std::int64_t outputs = 1;
  std::int64_t span = 1;  ///< of the kernel, with its dilation
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
  Upscaling upscaling = Upscaling::None;

  [[nodiscard]] std::int64_t taps() const { return ((span - 1) / dilation) + 1; }
  [[nodiscard]] std::int64_t padded_size() const { return ((outputs - 1) * stride) + span; }
  /// No register holds the input's size: it is what the padding leaves.
  [[nodiscard]] std::int64_t input_size() const;
  /// On the padded axis.
  [[nodiscard]] std::int64_t place(std::int64_t output, std::int64_t tap) const {
    return (output * stride) + (tap * dilation);
  }
  /// For each place on the padded axis, the input's row or column there. One that no tap meets counts as padding.
  [[nodiscard]] std::vector<std::int64_t> sources() const;
};

struct Window {
  Slide y;
  Slide x;

  [[nodiscard]] std::int64_t taps() const { return y.taps() * x.taps(); }
  [[nodiscard]] bool is_padded() const { return y.before + y.after + x.before + x.after > 0; }
  [[nodiscard]] Extent input_shape(std::int64_t depth) const { return {y.input_size(), x.input_size(), depth}; }
};

}  // namespace rewrite::ethos_u::npu
