// No factor passes through an activation such as SiLU, so its small channels get a layer and a table of their own.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "passes/balance/survey.hpp"

namespace rewrite {

/// A table that could be split.
struct Split {
  Channels table;
  Shape sizes;                   ///< of its groups, once the channels are in their new order
  std::vector<double> factors;   ///< for each channel, in that order
  double kept_noise = 1;         ///< the share of its noise that would be left
  std::vector<OriginId> layers;  ///< whose noise that is; the first computes the table's input
  std::size_t order = 0;         ///< a position among `Groups::orders_`
};

class Groups {
 public:
  /// Takes a graph on which `decompose` has not run. A further group must remove `least_gain` of noise.
  Groups(Graph graph, const Surveyor& surveyor, double least_gain);

  [[nodiscard]] const std::vector<Split>& splits() const { return splits_; }
  /// The graph with these of `splits()`.
  [[nodiscard]] Graph with(std::span<const std::size_t> chosen) const;

 private:
  Graph graph_;
  const Engine& engine_;
  std::vector<Split> splits_;
  /// Tables with a depthwise convolution between them share an order.
  std::vector<std::pair<Space, Shape>> orders_;
};

}  // namespace rewrite
