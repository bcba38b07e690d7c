// What calibration keeps of a tensor's values, in a size that doesn't depend on the number of samples.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace rewrite {

/// A value this large stands for infinity, as the lowest float does in an attention mask.
constexpr float kMaskMagnitude = 1e38F;

/// How far values reach from zero, in one direction.
struct Reach {
  double furthest = -kMaskMagnitude;  ///< negative if all values are on the other side; NaN and masks don't count
  bool masked = false;                ///< whether a mask lies on this side

  [[nodiscard]] double most() const { return furthest > 0 ? furthest : 0; }
};

/// A summary of one sample.
struct Extent {
  Reach below;
  Reach above;
  bool whole = true;            ///< whether all values are integers
  std::vector<float> examples;  ///< a few of them, from all over the tensor

  [[nodiscard]] static Extent of(std::span<const float> values);
};

/// Counts of the values other than zero, NaN and masks. Bins are a power of two wide, so histograms merge exactly, and
/// in any order.
class Histogram {
 public:
  /// On each side of zero.
  static constexpr int kBins = 512;

  Histogram() = default;
  Histogram(std::span<const float> values, const Extent& extent);
  void merge(Histogram other);

  [[nodiscard]] double bin_width() const;
  /// Bin i holds the magnitudes from i to i + 1 widths. Empty if nothing was counted.
  [[nodiscard]] std::span<const std::uint64_t> side(bool above) const;

 private:
  void widen_to(int exponent);

  int exponent_ = 0;  ///< all magnitudes are below 2 to this power
  std::vector<std::uint64_t> counts_;
};

/// One side of a distribution: how far it reaches, and how much that differs between samples.
struct Tail {
  Reach reach;
  double sum = 0;             ///< of each sample's reach
  double sum_of_squares = 0;  ///< likewise
};

struct Distribution {
  Tail below;
  Tail above;
  bool whole = true;
  std::size_t samples = 0;
  Histogram histogram;
  std::vector<float> examples;  ///< from the first samples

  void add(const Extent& sample);
};

}  // namespace rewrite
