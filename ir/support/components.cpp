#include "ir/support/components.hpp"

#define BOOST_ALLOW_DEPRECATED_HEADERS  // Boost.Graph 1.74 includes some of its own
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/connected_components.hpp>
#include <boost/graph/strong_components.hpp>

namespace rewrite {

std::vector<std::size_t> connected_components(std::size_t vertices, const std::vector<Edge>& edges) {
  const boost::adjacency_list<boost::vecS, boost::vecS, boost::undirectedS> graph(edges.begin(), edges.end(), vertices);
  std::vector<std::size_t> components(vertices);
  boost::connected_components(graph, components.data());
  return components;
}

std::vector<std::size_t> strong_components(std::size_t vertices, const std::vector<Edge>& edges) {
  const boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS> graph(edges.begin(), edges.end(), vertices);
  std::vector<std::size_t> components(vertices);
  if (vertices > 0) boost::strong_components(graph, components.data());
  return components;
}

}  // namespace rewrite
