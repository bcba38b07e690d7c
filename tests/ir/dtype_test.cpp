#include "ir/dtype.hpp"

#include <cmath>
#include <limits>

#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

template <typename Narrow>
float value_of_bits(int bits) {
  return static_cast<float>(std::bit_cast<Narrow>(static_cast<std::uint16_t>(bits)));
}

/// The first bit pattern below `infinity` that doesn't convert back, or that rounds wrongly toward the next; else -1.
template <typename Narrow>
int first_misrounded(int infinity) {
  for (int bits = 0; bits + 1 < infinity; ++bits) {
    const float low = value_of_bits<Narrow>(bits);
    const float high = value_of_bits<Narrow>(bits + 1);
    const float middle = low + ((high - low) / 2);
    const bool right = Narrow(low).bits == bits && Narrow(-low).bits == (bits | 0x8000) &&
                       Narrow(std::nextafter(middle, low)).bits == bits && Narrow(middle).bits == bits + (bits % 2) &&
                       Narrow(std::nextafter(middle, high)).bits == bits + 1;
    if (!right) return bits;
  }
  return -1;
}

TEST_CASE("dtype: every f16 and bf16 converts back, and ties go to even") {
  CHECK(first_misrounded<Half>(0x7C00) == -1);
  CHECK(first_misrounded<BFloat>(0x7F80) == -1);
}

TEST_CASE("dtype: f16 at the ends of its range") {
  CHECK(value_of_bits<Half>(0x3C00) == 1);
  CHECK(value_of_bits<Half>(0x0001) == 0x1p-24F);
  CHECK(value_of_bits<Half>(0xFBFF) == -65504);
  CHECK(value_of_bits<Half>(0x7C00) == std::numeric_limits<float>::infinity());
  CHECK(Half(65519.9F).bits == 0x7BFF);
  CHECK(Half(65520.0F).bits == 0x7C00);
  CHECK(std::isnan(static_cast<float>(Half(std::nanf("")))));
}

TEST_CASE("dtype: bf16 at the ends of its range") {
  CHECK(value_of_bits<BFloat>(0x3F80) == 1);
  CHECK(value_of_bits<BFloat>(0x7F7F) == highest_float(DType::BF16));
  CHECK(BFloat(std::numeric_limits<float>::max()).bits == 0x7F80);
  // This NaN has its payload only in the bits that are dropped.
  CHECK(std::isnan(static_cast<float>(BFloat(std::bit_cast<float>(0x7F800001U)))));
}

}  // namespace
}  // namespace rewrite::testing
