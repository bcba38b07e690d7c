#include "passes/quantize/calibrate.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <unordered_map>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/fold.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/support/os/parallel.hpp"

namespace rewrite {
namespace {

/// What one sample adds to sums of floats, which have to be taken in order.
struct Reading {
  std::vector<Extent> extents;
  std::vector<Tensor> terms;
  std::vector<Tensor> outputs;
};

using Positions = std::unordered_multimap<std::uint32_t, std::size_t>;

template <typename Visit>
void for_each_position(const Positions& positions, ValueId value, const Visit& visit) {
  for (auto [entry, end] = positions.equal_range(value.index); entry != end; ++entry) visit(entry->second);
}

class Calibrator {
 public:
  Calibrator(const Graph& graph, const Probes& probes) : graph_(graph), probes_(probes) {
    distributions_.resize(probes.distributions.size());
    for (const auto& [i, value] : ranges::views::enumerate(probes.distributions)) {
      if (is_static(graph, value)) {
        distributions_[i].add(count(i, evaluate_constant(graph, value)));
      } else {
        distribution_positions_.emplace(value.index, i);
      }
    }
    for (const ValueId value : probes.means) {
      mean_positions_.emplace(value.index, sums_.size());
      sums_.emplace_back(graph.type(value).size());
    }
  }

  /// Several threads may call this at once.
  Reading read(const std::vector<Tensor>& inputs) {
    Reading reading{std::vector<Extent>(distributions_.size()), std::vector<Tensor>(sums_.size())};
    reading.outputs = evaluate(graph_, inputs, [&](ValueId value, const Tensor& tensor) {
      for_each_position(distribution_positions_, value, [&](std::size_t i) { reading.extents[i] = count(i, tensor); });
      for_each_position(mean_positions_, value, [&](std::size_t i) { reading.terms[i] = cast(tensor, DType::F32); });
    });
    return reading;
  }

  void add(const Reading& reading) {
    for (const auto& [value, i] : distribution_positions_) distributions_[i].add(reading.extents[i]);
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      const std::span<const float> terms = reading.terms[i].data<float>();
      for (std::size_t at = 0; at < terms.size(); ++at) sums_[i][at] += std::isfinite(terms[at]) ? terms[at] : 0;
    }
    ++samples_;
  }

  Measurements finish() {
    Measurements measurements{std::move(distributions_)};
    for (const auto& [value, sums] : ranges::views::zip(probes_.means, sums_)) {
      const Type type = graph_.type(value);
      Tensor mean = Tensor::allocate(type.with_dtype(DType::F64));
      std::ranges::transform(sums, mean.mutable_data<double>().begin(),
                             [&](double sum) { return sum / static_cast<double>(samples_); });
      measurements.means.push_back(cast(mean, type.dtype()));
    }
    return measurements;
  }

 private:
  Extent count(std::size_t position, const Tensor& tensor) {
    const Tensor floats = cast(tensor, DType::F32);
    Extent extent = Extent::of(floats.data<float>());
    Histogram histogram(floats.data<float>(), extent);
    const std::scoped_lock lock(histograms_guard_);
    distributions_[position].histogram.merge(std::move(histogram));
    return extent;
  }

  const Graph& graph_;
  const Probes& probes_;
  Positions distribution_positions_;
  Positions mean_positions_;
  std::vector<Distribution> distributions_;
  std::mutex histograms_guard_;
  std::vector<std::vector<double>> sums_;
  std::size_t samples_ = 0;
};

bool updates_state(const Graph& graph) {
  return std::ranges::any_of(
      graph.outputs(), [&](const Output& output) { return output.updates && graph.inputs()[*output.updates].state; });
}

/// Reads a sample with the state that the call before it left.
Reading read_after(Calibrator& calibrator, const Graph& graph, const Reading& previous,
                   const std::vector<Tensor>& sample) {
  std::vector<Tensor> inputs = sample;
  for (const auto& [output, left] : ranges::views::zip(graph.outputs(), previous.outputs)) {
    if (output.updates && graph.inputs()[*output.updates].state) inputs.at(*output.updates) = left;
  }
  try {
    return calibrator.read(inputs);
  } catch (const Error&) {
    return calibrator.read(sample);  // the state has run out, as a full cache does, so a new sequence starts
  }
}

}  // namespace

Measurements calibrate(const Graph& graph, const Samples& samples, const Probes& probes,
                       const std::function<void()>& finished) {
  Calibrator calibrator(graph, probes);
  const bool is_sequence = updates_state(graph);
  // A sample that runs alone has the kernels' own threads.
  const auto threads = static_cast<std::size_t>(thread_count());
  const std::size_t batch = is_sequence || 2 * samples.count <= threads ? 1 : threads;
  std::vector<Reading> readings(batch);
  for (std::size_t first = 0; first < samples.count; first += batch) {
    readings.resize(std::min(batch, samples.count - first));
    parallel_for(std::ssize(readings), [&](std::int64_t i) {
      const std::vector<Tensor> sample = samples.at(first + i);
      readings[i] = is_sequence ? read_after(calibrator, graph, readings[i], sample) : calibrator.read(sample);
    });
    for (const Reading& reading : readings) {
      calibrator.add(reading);
      finished();
    }
  }
  return calibrator.finish();
}

}  // namespace rewrite
