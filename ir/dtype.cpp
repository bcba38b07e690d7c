#include "ir/dtype.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace rewrite {
namespace {

struct Description {
  std::string_view name;
  int bits;
  std::size_t bytes;
};

constexpr std::array<Description, 11> kDescriptions{{
    {"bool", 1, 1},
    {"u8", 8, 1},
    {"i8", 8, 1},
    {"i16", 16, 2},
    {"i32", 32, 4},
    {"i48", 48, 8},
    {"i64", 64, 8},
    {"f16", 16, 2},
    {"bf16", 16, 2},
    {"f32", 32, 4},
    {"f64", 64, 8},
}};

const Description& describe(DType dtype) { return kDescriptions[static_cast<std::size_t>(dtype)]; }

bool is_unsigned(DType dtype) { return dtype == DType::Bool || dtype == DType::U8; }

}  // namespace

std::string_view to_string(DType dtype) { return describe(dtype).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  const auto* found = std::ranges::find(kDescriptions, name, &Description::name);
  if (found == kDescriptions.end()) return std::nullopt;
  return static_cast<DType>(found - kDescriptions.begin());
}

int bit_width(DType dtype) { return describe(dtype).bits; }

std::size_t byte_size(DType dtype) { return describe(dtype).bytes; }

std::int64_t lowest_integer(DType dtype) { return is_unsigned(dtype) ? 0 : -highest_integer(dtype) - 1; }

std::int64_t highest_integer(DType dtype) {
  const int magnitude_bits = bit_width(dtype) - (is_unsigned(dtype) ? 0 : 1);
  return static_cast<std::int64_t>((std::uint64_t{1} << magnitude_bits) - 1);
}

double highest_float(DType dtype) {
  switch (dtype) {
    case DType::F16: return 65504;
    case DType::BF16: return 0x1.FEp127;
    case DType::F32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

Half::Half(float value) {
  const auto sign = static_cast<std::uint16_t>(std::signbit(value) ? 0x8000 : 0);
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) {
    bits = sign | 0x7E00;
  } else if (magnitude >= 65520.0F) {  // halfway to the next power of two, so it rounds up
    bits = sign | 0x7C00;
  } else if (magnitude < 0x1p-14F) {  // subnormal: a whole number of the smallest step
    bits = sign | static_cast<std::uint16_t>(std::nearbyint(magnitude * 0x1p24F));
  } else {
    const std::uint32_t rebiased = std::bit_cast<std::uint32_t>(magnitude) - (112U << 23);
    bits = sign | static_cast<std::uint16_t>((rebiased + 0xFFF + ((rebiased >> 13) & 1)) >> 13);
  }
}

Half::operator float() const {
  const std::uint32_t rest = bits & 0x7FFFU;
  // Scaling by 2^112 moves the exponent to float's bias, and handles subnormals too.
  const float magnitude =
      rest >= 0x7C00 ? std::bit_cast<float>((rest << 13) | 0x7F800000U) : std::bit_cast<float>(rest << 13) * 0x1p112F;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

BFloat::BFloat(float value) {
  const auto wide = std::bit_cast<std::uint32_t>(value);
  bits =
      static_cast<std::uint16_t>(std::isnan(value) ? (wide >> 16) | 0x40 : (wide + 0x7FFF + ((wide >> 16) & 1)) >> 16);
}

}  // namespace rewrite
