// Whether two tensors, or two graphs, are alike.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ir/graph.hpp"

namespace rewrite {

/// How far apart two results may be. The default allows only for the rounding of floats.
struct Tolerance {
  double floats = 0;       ///< both relative and absolute
  std::int64_t steps = 0;  ///< for integers
};

/// Describes the first element that is too far off, if there is one. NaN equals NaN.
[[nodiscard]] std::optional<std::string> difference(const Tensor& got, const Tensor& wanted, Tolerance tolerance = {});

/// Whether the outputs are made by the same ops from the same inputs. How nodes are shared doesn't matter, and floats
/// may differ by rounding.
[[nodiscard]] bool same_structure(const Graph& a, const Graph& b);

}  // namespace rewrite
