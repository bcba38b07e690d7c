// Runs a graph on the calibration samples, and sums up what chosen values hold.
#pragma once

#include <functional>
#include <vector>

#include "passes/quantize/distribution.hpp"
#include "passes/quantize/quantize.hpp"

namespace rewrite {

/// What to find out. A value may be listed more than once.
struct Probes {
  std::vector<ValueId> distributions;
  std::vector<ValueId> means;  ///< of each element, over the samples
};

/// An entry for each probe.
struct Measurements {
  std::vector<Distribution> distributions;
  std::vector<Tensor> means;  ///< what isn't finite counts as zero
};

/// The result doesn't depend on the number of threads. If the graph has state, the samples are consecutive calls.
/// `finished` is called once for each sample, on the calling thread.
[[nodiscard]] Measurements calibrate(const Graph& graph, const Samples& samples, const Probes& probes,
                                     const std::function<void()>& finished);

}  // namespace rewrite
