// Components of a graph that is derived from the IR or from rules. Vertices are numbered from 0.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace rewrite {

using Edge = std::pair<std::size_t, std::size_t>;

/// The component of each vertex, ignoring direction. They are numbered in the order of their first vertices.
[[nodiscard]] std::vector<std::size_t> connected_components(std::size_t vertices, const std::vector<Edge>& edges);
/// The same for vertices that reach each other, numbered in reverse topological order.
[[nodiscard]] std::vector<std::size_t> strong_components(std::size_t vertices, const std::vector<Edge>& edges);

}  // namespace rewrite
