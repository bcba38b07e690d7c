// Quantizes a model, measures it, and looks for the cheapest way to make it as accurate as it should be.
#pragma once

#include <functional>

#include "passes/accuracy.hpp"
#include "passes/ports.hpp"
#include "passes/precision.hpp"

namespace rewrite {

struct QuantizingJob {
  const Engine& engine;
  const PrecisionPlan& plan;
  const PrecisionOptions& precision;
  const PortOptions& ports;
  Samples samples;
  Samples validation;  ///< if there are none, some of the others are kept out of calibration
  QuantizerOptions quantizer;
  /// Which nodes to quantize.
  std::function<bool(const Graph&, NodeId)> selects;
  std::function<void(Graph&)> decompose;
  std::function<Price(const Graph& quantized, const Terms&)> price;
  bool tries_remedies = true;
  bool may_use_host = true;  ///< to scale the channels of an input or an output
  bool measures_layers = false;
  /// The float graph to measure against, if parts of the one to quantize have been rounded already.
  const Graph* reference = nullptr;
  /// If set, the weights lose what it takes to make the payloads so much smaller, whatever `max_loss_db` is.
  std::optional<std::int64_t> bytes_to_save;
};

/// Takes a graph on which `decompose` has not run. Throws an `Error` with the best figure there is, if that is less
/// than `min_snr_db`.
[[nodiscard]] Accuracy quantize_and_measure(Graph& graph, const QuantizingJob& job);

}  // namespace rewrite
