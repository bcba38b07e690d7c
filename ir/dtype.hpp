// Element types.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace rewrite {

/// `I48` is TOSA's wide accumulator; it is stored in 64 bits.
enum class DType : std::uint8_t { Bool, U8, I8, I16, I32, I48, I64, F16, BF16, F32, F64 };

[[nodiscard]] std::string_view to_string(DType dtype);
[[nodiscard]] std::optional<DType> parse_dtype(std::string_view name);

[[nodiscard]] constexpr bool is_float(DType dtype) { return dtype >= DType::F16; }
[[nodiscard]] constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_float(dtype); }
[[nodiscard]] int bit_width(DType dtype);
[[nodiscard]] std::size_t byte_size(DType dtype);
/// The range of an integer dtype or of bool.
[[nodiscard]] std::int64_t lowest_integer(DType dtype);
[[nodiscard]] std::int64_t highest_integer(DType dtype);
/// The largest finite value of a float dtype.
[[nodiscard]] double highest_float(DType dtype);

/// IEEE binary16, as stored. Conversions round to nearest even.
struct Half {
  std::uint16_t bits;

  Half() = default;
  explicit Half(float value);
  explicit operator float() const;
};

/// bfloat16, as stored.
struct BFloat {
  std::uint16_t bits;

  BFloat() = default;
  explicit BFloat(float value);
  explicit operator float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }
};

/// Calls `visitor(T{})` with the C++ type that stores `dtype`.
template <typename Visitor>
decltype(auto) visit_storage(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::Bool: return visitor(bool{});
    case DType::U8: return visitor(std::uint8_t{});
    case DType::I8: return visitor(std::int8_t{});
    case DType::I16: return visitor(std::int16_t{});
    case DType::I32: return visitor(std::int32_t{});
    case DType::I48:
    case DType::I64: return visitor(std::int64_t{});
    case DType::F16: return visitor(Half{});
    case DType::BF16: return visitor(BFloat{});
    case DType::F32: return visitor(float{});
    case DType::F64: break;
  }
  return visitor(double{});
}

}  // namespace rewrite
