// The float model's answers, to hold those of quantized forms against.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "passes/accuracy.hpp"
#include "passes/accuracy/answer.hpp"
#include "passes/quantize/quantize.hpp"

namespace rewrite {

/// At most `most` of the samples, evenly spread.
[[nodiscard]] Samples some_of(const Samples& samples, std::size_t most);

class Baseline {
 public:
  /// `seen` are samples that calibration uses, and `held_out` are others. The graph must outlive this. If it has
  /// state, each set is a run of consecutive calls, in which errors may add up.
  Baseline(const Graph& exact, Samples seen, Samples held_out);

  /// Of the two sets of samples, the one with the lower figure counts. The remedies and layers are left empty.
  [[nodiscard]] Accuracy measure(const Graph& quantized) const;
  /// Given the outputs for the first sample.
  [[nodiscard]] double snr_db(const std::vector<Tensor>& outputs) const;

  /// The held-out samples are numbered after the others.
  [[nodiscard]] std::vector<Tensor> sample(std::size_t index) const;
  /// One for each output that is judged.
  [[nodiscard]] const std::vector<Answer>& answers() const { return answers_; }

 private:
  struct Tally;

  /// Hands on the outputs of each call, with no tensor for an update.
  void call_in_turn(const Graph& graph, std::size_t first, std::size_t count,
                    const std::function<void(std::size_t, std::vector<Tensor>)>& take) const;
  [[nodiscard]] Tally compare(std::size_t index, const std::vector<Tensor>& outputs) const;
  [[nodiscard]] Tally tally(const Graph& quantized, std::size_t first, std::size_t count) const;

  const Graph& exact_;
  Samples seen_;
  Samples held_out_;
  std::vector<std::vector<Tensor>> outputs_;  ///< of the first samples; those of the rest are computed again
  std::vector<Answer> answers_;
};

/// Rounding may make a run fail, as by pushing an index out of range, and no answer is worse than that.
[[nodiscard]] double or_worst(const std::function<double()>& measure);

}  // namespace rewrite
