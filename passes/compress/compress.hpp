// Spends accuracy on weights that take less flash and fewer cycles, in the layers where that buys most.
#pragma once

#include <functional>
#include <optional>

#include "passes/balance/shop.hpp"

namespace rewrite {

struct CompressionJob {
  const Engine& engine;
  /// For the gradients by which layers are compared.
  Samples samples;
  std::span<const Answer> answers;
  std::function<Accuracy(const Graph&)> measure;
  /// Has the backend compile a candidate.
  std::function<Choice(const Candidate&, std::string name)> price;
  double least_snr_db = 0;
  /// If set, it loses what it takes to make the payloads so much smaller, and `least_snr_db` is not heeded.
  std::optional<std::int64_t> bytes_to_save;
  ProgressListener progress;
};

/// Leaves the candidate as it is if nothing can be gained, and then returns nothing.
std::optional<Compression> compress_weights(Candidate& candidate, const CompressionJob& job);

}  // namespace rewrite
