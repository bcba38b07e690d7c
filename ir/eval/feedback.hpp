// Rounding the weights of a layer so that their errors cancel on the inputs that it really gets.
#pragma once

#include "ir/tensor.hpp"

namespace rewrite {

/// Rounds each weight in turn to a whole number, and lets those that follow make up for its error, as GPTQ does.
///
/// `rows` is f32[groups, outputs, inputs]. The inputs of a group are cut into blocks, of which the last may be partial,
/// and `covariance` is f32[groups, blocks, size, size]. `doubt` is the share by which each variance is raised, so that
/// a likeness that few samples show is not relied on.
///
/// The largest magnitude of a row is rounded to the nearest, and no other weight passes it.
[[nodiscard]] Tensor round_with_feedback(const Tensor& rows, const Tensor& covariance, double doubt);

}  // namespace rewrite
