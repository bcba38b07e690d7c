// Rounds the weights of a quantized layer anew, with coarser steps. Smaller codes take fewer bits once a chip's
// compiler has compressed them.
#pragma once

#include <cstddef>
#include <vector>

#include "passes/balance/shop.hpp"

namespace rewrite {

struct Coarseness {
  double step = 0;  ///< as a share of the typical magnitude of a row's weights. No row gets a finer step than it had.
  bool is_sparse = false;  ///< whether two of every four input channels become zero
  int largest_code = INT8_MAX;
};

/// The weights of one convolution or linear layer in a candidate.
class LayerWeights {
 public:
  /// Those whose rounding can change.
  [[nodiscard]] static std::vector<LayerWeights> all_in(const Candidate& candidate);

  [[nodiscard]] OriginId layer() const { return layer_; }
  [[nodiscard]] double count() const { return static_cast<double>(exact_.size()); }
  /// How many products each weight takes part in.
  [[nodiscard]] double uses() const { return uses_; }
  /// The `Coarseness::step` that it has, on average.
  [[nodiscard]] double own_step() const { return own_step_; }
  [[nodiscard]] bool may_be_sparse() const;

  /// Changes a copy of the candidate that it was found in. The bias makes up for what the mean of each output gains.
  void coarsen(Candidate& copy, const Coarseness& coarseness) const;

 private:
  LayerWeights(const Candidate& candidate, std::size_t weight, std::size_t bias, NodeId node);

  [[nodiscard]] Tensor weakest_of_four() const;
  [[nodiscard]] Tensor codes_for(const std::vector<double>& steps, const Coarseness& coarseness) const;

  std::size_t weight_;  ///< positions among the roundings
  std::size_t bias_;
  NodeId node_;
  OriginId layer_;
  Tensor exact_;  ///< as f32
  Rounding::Inputs inputs_;
  Tensor covariance_;
  std::int64_t groups_ = 1;
  std::vector<double> steps_;       ///< for each row
  std::vector<double> magnitudes_;  ///< their root mean square; of all rows, if they share a scale
  double uses_ = 1;
  double own_step_ = 0;
};

}  // namespace rewrite
