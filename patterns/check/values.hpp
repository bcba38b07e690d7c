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
};

inline constexpr std::array kUnusualFlavors{Flavor::Small, Flavor::Special, Flavor::Wide, Flavor::Extreme,
                                            Flavor::Positive};

/// `numbers` are those that `Flavor::Special` draws on.
[[nodiscard]] Tensor random_values(Type type, Flavor flavor, const std::vector<Attr>& numbers, Random& random);

/// A tensor of this type with values in the range of `model`'s: `model` itself, if it has the type.
[[nodiscard]] Tensor values_like(const Tensor& model, Type type, Random& random);

}  // namespace rewrite::check
