// What TOSA's type inference, kernels and file format must agree on.
#pragma once

#include <utility>

#include "ir/op.hpp"

namespace rewrite {

/// The type in which products of this dtype are summed.
[[nodiscard]] DType tosa_accumulator(DType input);

/// The `min` and `max` of a `tosa.clamp`, an absent one being the end of the dtype's range.
[[nodiscard]] std::pair<Attr, Attr> tosa_clamp_bounds(const Call& call);

}  // namespace rewrite
