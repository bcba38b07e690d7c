// The contents of any value of a graph, for one sample of its inputs.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/graph.hpp"

namespace rewrite {

/// Computes only what is asked for, and each value once.
class SampleValues {
 public:
  /// `sample` gives a tensor for each of the graph's inputs. It may be empty, and is called at most once.
  SampleValues(const Graph& graph, std::function<std::vector<Tensor>()> sample)
      : graph_(graph), sample_(std::move(sample)) {}

  /// Nothing if there is no sample, or the graph can't be run on it that far.
  [[nodiscard]] std::vector<Tensor> of(std::span<const ValueId> values);

 private:
  void compute(std::span<const ValueId> values);

  const Graph& graph_;
  std::function<std::vector<Tensor>()> sample_;
  IdMap<ValueId, Tensor> contents_;
};

}  // namespace rewrite
