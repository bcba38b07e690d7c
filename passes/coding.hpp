// How integers stand for real numbers at the edges of a program.
#pragma once

#include <cstdint>

#include "ir/graph.hpp"

namespace rewrite {

/// A real number is `(code - zero) * scale`.
struct Coding {
  double scale;
  std::int64_t zero;
  DType dtype;

  friend bool operator==(const Coding&, const Coding&) = default;
};

/// Of a `quantize` or a `dequantize`.
[[nodiscard]] Coding coding_of(const Graph& graph, NodeId conversion);

}  // namespace rewrite
