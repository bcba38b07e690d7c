// How far each channel of a tensor reaches and how much it matters, and what rounding it would then cost.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "passes/accuracy/answer.hpp"
#include "passes/balance/spaces.hpp"
#include "passes/quantize/quantize.hpp"

namespace rewrite {

struct Channel {
  static constexpr int kRungs = 6;

  double low = 0;
  double high = 0;
  /// For the result of a table: how high other samples may take it, to judge by how far its input varies.
  double potential = 0;
  /// The noise, as a share of the model's signal, that errors with a variance of 1 cause.
  double weight = 0;
  /// The noise that rounding really causes, with steps of 4 times its reach, and then each a quarter of the last.
  /// That is less than `weight` says where values are zero, and far more where neighbours all round the same way.
  std::array<double, kRungs> ladder{};

  [[nodiscard]] double reach() const { return std::max(high, -low); }
  [[nodiscard]] double likely_reach() const { return std::max(reach(), potential); }
  /// Of rounding to a grid with that step.
  [[nodiscard]] double noise(double step) const;
};

/// The channels of one tensor.
using Profile = std::vector<Channel>;

struct Surveyor {
  const Engine& engine;
  std::span<const Answer> answers;
  Samples for_ranges;
  Samples for_weights;  ///< each of these takes three times as long

  /// For each space, the profiles of its members that get grids of their own. A table comes first.
  [[nodiscard]] std::vector<std::vector<Profile>> survey(const Graph& graph, const SpaceFinder& finder,
                                                         std::span<const Space> spaces) const;
};

/// The noise of rounding the tensors to so many steps, after a change of factors and offsets.
[[nodiscard]] double rounding_noise(std::span<const Profile> profiles, const Remix& change, double steps);

}  // namespace rewrite
