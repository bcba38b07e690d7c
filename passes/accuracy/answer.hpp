// How one output of a model is judged, so that neither a large part nor a shared offset hides what is lost.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

/// The power of a signal and of its noise, summed over tensors.
struct Powers {
  void add(double exact, double noisy);
  void add(const Tensor& exact, const Tensor& noisy);
  Powers& operator+=(const Powers& other);
  /// Where there is no signal, there is none to lose.
  [[nodiscard]] double ratio_db() const;

  double signal = 0;
  double noise = 0;
};

/// Noise as a share of the signal, and the reverse.
[[nodiscard]] double share_of(double snr_db);
[[nodiscard]] double decibels_of(double share);

/// An output is seen in two ways, of which the worse counts. If it has a part that is far smaller than the rest, they
/// are the rest and that part. If it may be logits, they are the output itself, and its rows less their means.
class Answer {
 public:
  using Views = std::array<Powers, 2>;

  /// `examples` are what the float graph gave for the output at that position.
  Answer(const Graph& exact, std::size_t position, std::span<const Tensor> examples);

  [[nodiscard]] std::size_t position() const { return position_; }
  /// Whether its rows may be the scores of classes.
  [[nodiscard]] bool classifies() const { return classifies_; }
  [[nodiscard]] Views compare(const Tensor& exact, const Tensor& noisy) const;
  /// Empty unless the view is a part.
  [[nodiscard]] std::string describe(std::size_t view) const;
  /// Random weights for its elements. The square of an error's product with them is, on average, that error's share of
  /// the signal.
  [[nodiscard]] Tensor probe(std::uint64_t seed) const;

 private:
  void find_small_part(std::span<const Tensor> examples);
  [[nodiscard]] bool is_small(std::int64_t element) const;

  std::size_t position_;
  Type type_;
  std::int64_t axis_ = 0;
  std::int64_t stride_ = 1;  ///< of that axis
  std::vector<bool> small_;  ///< for each position along it; empty if there are no parts
  bool centres_ = false;
  bool classifies_ = false;
  std::array<double, 2> signals_{};  ///< of one sample, in each view
};

}  // namespace rewrite
