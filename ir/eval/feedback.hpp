// Rounding the weights of a layer so that their errors cancel on the inputs that it really gets.
#pragma once

#include <limits>

#include "ir/tensor.hpp"

namespace rewrite {

/// What makes codes cheaper to store or to multiply, at some cost in error.
struct Thrift {
  float pull = 0;  ///< the share of a step by which a weight is drawn towards zero before it is rounded
  float most = std::numeric_limits<float>::infinity();  ///< the largest magnitude of a code
  Tensor dropped;  ///< a bool for each weight, true for those that become zero; or no tensor
};

/// Rounds each weight in turn to a whole number, and lets those that follow make up for its error, as GPTQ does.
///
/// `rows` is f32[groups, outputs, inputs]. The inputs of a group are cut into blocks, of which the last may be partial,
/// and `covariance` is f32[groups, blocks, size, size]. `doubt` is the share by which each variance is raised, so that
/// a likeness that few samples show is not relied on.
///
/// The largest magnitude of a row is rounded to the nearest, and no other weight passes it.
[[nodiscard]] Tensor round_with_feedback(const Tensor& rows, const Tensor& covariance, double doubt,
                                         const Thrift& thrift = {});

}  // namespace rewrite
