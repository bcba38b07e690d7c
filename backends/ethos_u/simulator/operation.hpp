// What a command does, with all that it takes from the registers. Both families of chips are decoded into this, so
// nothing that executes or prints an operation knows a register or a chip.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "backends/ethos_u/simulator/geometry.hpp"
#include "backends/ethos_u/simulator/weights/layout.hpp"

namespace rewrite::ethos_u::npu {

/// In the order of the U85's codes. The double ones round at a fixed bit first, and then at the shift.
enum class Rounding : std::uint8_t { Double, HalfUp, DoubleUp, HalfAway, TowardZero, Down };

/// `value * multiplier / 2^shift`, rounded.
struct Scale {
  std::int64_t multiplier = 1;
  int shift = 0;
  Rounding rounding = Rounding::HalfUp;
  int first_rounding_bit = 31;

  [[nodiscard]] bool is_identity() const { return multiplier == 1 && shift == 0; }
};

/// A record for each channel: a bias, a multiplier above it, and a shift in a byte of its own.
struct ChannelScales {
  static constexpr std::int64_t kRecordBytes = 10;

  std::vector<Block> streams;  ///< they take the channels in turns
  int bias_bits = 0;
  int multiplier_bits = 0;
  int shift_byte = 0;
  Rounding rounding = Rounding::HalfUp;
};

struct Table {
  /// A direct table has 256 entries. The others have 512 pairs of a base and a slope, which give 7 bits of fraction.
  enum class Kind : std::uint8_t { Direct, Fractional, Rounded, RoundedAndClamped };

  Kind kind = Kind::Direct;
  std::int64_t address = 0;  ///< in the internal memory
  ElementType index;
  ElementType entry;

  [[nodiscard]] std::int64_t entries() const { return kind == Kind::Direct ? 256 : 1024; }
};

/// The last stages of an operation, in order: the zero point, the clamp, the table, and the move to its place.
struct Output {
  Extent shape;  ///< before the transposition
  FeatureMap map;
  bool must_fit = false;  ///< whether it is unknown what becomes of a value beyond the map's type
  std::optional<Interval> clamp;
  std::optional<Table> table;
  std::optional<std::size_t> reversed_axis;
  std::array<std::size_t, 3> axes{0, 1, 2};
  bool destroys_tables = false;  ///< on a chip so small that it works where the tables lie
};

/// What becomes of the sums of a convolution or a pool.
struct Accumulation {
  std::optional<FeatureMap> start;  ///< what they start from, if that is an input
  bool continues = false;           ///< whether they start from those of the last operation
  bool is_continued = false;        ///< whether a later operation starts from them
  bool has_output = true;
  int bits = 32;
  bool wraps = false;  ///< otherwise an overflow is a fault
  std::variant<Scale, ChannelScales> scaling;
};

struct Weights {
  WeightLayout layout;
  std::vector<Block> streams;
};

struct Convolution {
  Window window;
  FeatureMap input;
  bool is_depthwise = false;
  std::variant<Weights, FeatureMap> weights;  ///< a matrix product takes them from its second input
  Accumulation accumulation;
  Output output;
};

struct Pool {
  /// Both averages leave out the padding. One divides exactly, and the other multiplies by TOSA's reciprocal.
  enum class Kind : std::uint8_t { Max, Min, Sum, ExactAverage, ScaledAverage, ChannelSum, ArgMaxX, ArgMaxY, None };

  Kind kind = Kind::None;
  Window window;
  std::optional<FeatureMap> input;
  Accumulation accumulation;
  Output output;
};

/// An axis of size 1 is broadcast. A scalar has its zero point taken off already.
struct Operand {
  std::variant<FeatureMap, std::int64_t> source;
  Scale scale;
};

struct Elementwise {
  /// With the chips' own codes.
  enum class Kind : std::uint8_t {
    Multiply,
    Add,
    Subtract,
    Min,
    Max,
    LeakyRelu,
    Abs,
    LeadingZeros,
    ShiftRight,
    ShiftLeft,
    LogicalShiftRight,
    Divide,
    Equal = 16,
    NotEqual,
    GreaterOrEqual,
    Greater,
    And = 33,
    Or,
    Xor,
    Not,
    AndNot = 42,
  };

  Kind kind = Kind::Add;
  std::vector<Operand> operands;
  Scale negative_scale;  ///< a leaky ReLU's, in place of its operand's
  Scale scale;           ///< of the result; a shift to the right rounds as this does
  int input_bits = 0;
  int shifter_bits = 0;  ///< the width in which a shift works
  Output output;

  [[nodiscard]] bool is_unary() const {
    return kind == Kind::LeakyRelu || kind == Kind::Abs || kind == Kind::LeadingZeros || kind == Kind::Not;
  }
};

struct Resize {
  /// Positions in the input, in parts of an element.
  struct Sampling {
    std::int64_t parts = 1;
    std::int64_t offset = 0;
    std::int64_t step = 0;
    std::int64_t block = 1;  ///< after so many outputs, the chip takes its position from `block_step`
    std::int64_t block_step = 0;
  };

  bool is_bilinear = false;
  Sampling y;
  Sampling x;
  FeatureMap input;
  Scale scale;
  Output output;
};

/// A DMA: runs of bytes, in two loops.
struct Copy {
  struct Side {
    int region = 0;
    std::int64_t address = 0;
    std::int64_t inner_stride = 0;
    std::int64_t outer_stride = 0;
    bool is_indexed = false;  ///< whether an index takes the place of the inner counter
  };
  /// A row of 32-bit values for each turn of the outer loop.
  struct Indices {
    int region = 0;
    std::int64_t address = 0;
    std::int64_t row_stride = 0;
    std::int64_t highest = 0;
  };

  Side source;
  Side destination;
  std::int64_t run_bytes = 0;
  std::int64_t inner_count = 1;
  std::int64_t outer_count = 1;
  std::optional<Indices> indices;
};

using Operation = std::variant<Convolution, Pool, Elementwise, Resize, Copy>;

}  // namespace rewrite::ethos_u::npu
