// The contents of generated inputs and constants.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/tensor.hpp"
#include "patterns/check/random.hpp"

namespace rewrite::check {

enum class Flavor : std::uint8_t {
  Plain,     ///< as in a test
  Small,     ///< a few halves or integers around zero, so that there are ties
  Special,   ///< given numbers and their neighbours, and the ends of an integer dtype
  Wide,      ///< of many magnitudes
  Extreme,   ///< with infinities, NaN and both zeros
  Positive,  ///< within the domain of a logarithm or a divisor
  Index,     ///< 0 and 1
  Tiny,      ///< all of one small magnitude, beside which an epsilon matters
  Offset,    ///< close to one large number, so that differences cancel
  Large,     ///< all of one large magnitude and one sign, so that sums and products overflow
  Ramp,      ///< in order, so that an extreme comes last
};

inline constexpr std::array kUnusualFlavors{Flavor::Small,    Flavor::Special, Flavor::Wide,   Flavor::Extreme,
                                            Flavor::Positive, Flavor::Tiny,    Flavor::Offset, Flavor::Large};

/// What the tensors of one set of inputs have in common.
struct Style {
  Flavor flavor = Flavor::Plain;
  /// How tiny or large, from 0 to 1, which is as far as the dtype is pushed. If negative, the values are too.
  double strength = 1;
};

[[nodiscard]] inline Style any_style(Flavor flavor, Random& random) { return {flavor, random.real(-1, 1)}; }

/// `numbers` are those that `Flavor::Special` draws on.
[[nodiscard]] Tensor random_values(Type type, Style style, const std::vector<Attr>& numbers, Random& random);
[[nodiscard]] inline Tensor random_values(Type type, Flavor flavor, const std::vector<Attr>& numbers, Random& random) {
  return random_values(type, any_style(flavor, random), numbers, random);
}

/// Positions along an axis of this length: all over it, or a few that repeat, or near its end.
[[nodiscard]] Tensor random_indices(Type type, std::int64_t length, Random& random);

/// A tensor of this type with values in the range of `model`'s: `model` itself, if it has the type.
[[nodiscard]] Tensor values_like(const Tensor& model, Type type, Random& random);

}  // namespace rewrite::check
