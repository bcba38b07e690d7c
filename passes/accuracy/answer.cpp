#include "passes/accuracy/answer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/eval/compute.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"
#include "passes/accuracy.hpp"

namespace rewrite {
namespace {

/// From here on a value is a mask, which is meant to saturate.
constexpr double kLargestSignal = 1e30;
/// Between two parts lies at least this ratio of powers, which would cost the smaller one 24 dB.
constexpr double kLeastGap = 256;
/// Fewer values don't tell a part from chance.
constexpr std::int64_t kLeastValuesInSlice = 8;
/// A smaller share of a long axis is only some features that the model hardly uses.
constexpr std::int64_t kMostSlicesPerSmallOne = 32;
/// Rows that vary less than this beside their offset are equal but for rounding.
constexpr double kLeastCentredShare = 1e-8;
constexpr std::size_t kMostRunsNamed = 3;

bool is_signal(double value) { return std::abs(value) < kLargestSignal; }

/// The op that computes the output's elements, past those that only move or add to them.
const OpDef& maker_of(const Graph& graph, ValueId value) {
  for (;;) {
    const NodeId node = graph.producer(value);
    const OpDef& op = graph.op(node);
    const bool only_adds = op.has(Trait::Pointwise) && op.has(Trait::Polynomial) && graph.operands(node).size() == 2 &&
                           graph.constant(graph.operands(node)[1]) != nullptr;
    if (!op.has(Trait::Rearranges) && !only_adds) return op;
    value = graph.operands(node).front();
  }
}

bool are_probabilities(std::span<const Tensor> examples) {
  return std::ranges::all_of(examples, [](const Tensor& example) {
    const Tensor floats = cast(example, DType::F32);
    return std::ranges::all_of(floats.data<float>(), [](float value) { return value >= 0 && value <= 1; });
  });
}

/// The mean square of the values other than zero at each position along an axis; zero where most are zero.
std::vector<double> slice_powers(std::span<const Tensor> examples, std::int64_t axis) {
  const AroundAxis around(examples.front().shape(), axis);
  std::vector<double> powers(around.size);
  std::vector<std::int64_t> counts(around.size);
  for (const Tensor& example : examples) {
    const Tensor floats = cast(example, DType::F32);
    const float* next = floats.data<float>().data();
    for (std::int64_t run = 0; run < around.outer * around.size; ++run) {
      for (const double value : std::span(std::exchange(next, next + around.inner), around.inner)) {
        if (value == 0 || !is_signal(value)) continue;
        powers[run % around.size] += value * value;
        ++counts[run % around.size];
      }
    }
  }
  const std::int64_t least = std::max(kLeastValuesInSlice, std::ssize(examples) * around.outer * around.inner / 2);
  for (std::int64_t i = 0; i < around.size; ++i)
    powers[i] = counts[i] >= least ? powers[i] / static_cast<double>(counts[i]) : 0;
  return powers;
}

double mean_signal(std::span<const float> row) {
  double sum = 0;
  for (const double value : row) sum += is_signal(value) ? value : 0;
  return sum / static_cast<double>(row.size());
}

}  // namespace

void Powers::add(double exact, double noisy) {
  if (!is_signal(exact)) return;
  signal += exact * exact;
  noise += (noisy - exact) * (noisy - exact);
}

void Powers::add(const Tensor& exact, const Tensor& noisy) {
  const Tensor wanted = cast(exact, DType::F32);
  const Tensor got = cast(noisy, DType::F32);
  for (std::int64_t i = 0; i < wanted.size(); ++i) add(wanted.data<float>()[i], got.data<float>()[i]);
}

Powers& Powers::operator+=(const Powers& other) {
  signal += other.signal;
  noise += other.noise;
  return *this;
}

double Powers::ratio_db() const { return signal == 0 ? kExactDb : decibels_of(noise / signal); }

double share_of(double snr_db) { return std::pow(10, -snr_db / 10); }

double decibels_of(double share) {
  if (share == 0) return kExactDb;
  return std::isfinite(share) ? std::clamp(-10 * std::log10(share), -kExactDb, kExactDb) : -kExactDb;
}

Answer::Answer(const Graph& exact, std::size_t position, std::span<const Tensor> examples)
    : position_(position), type_(examples.front().type()) {
  if (is_float(type_.dtype()) && type_.size() > 0) {
    // Of probabilities, the small ones are rightly lost.
    const bool has_probabilities = are_probabilities(examples);
    if (!has_probabilities) find_small_part(examples);
    const bool has_rows = small_.empty() && type_.rank() > 0 && type_.shape().back() > 1;
    centres_ = has_rows && type_.rank() <= 3 &&
               maker_of(exact, exact.value_of(exact.outputs()[position])).has(Trait::Multiplies);
    classifies_ = has_rows && type_.rank() <= 2 && (centres_ || has_probabilities);
  }
  for (const Tensor& example : examples) {
    const Views views = compare(example, example);
    for (const std::size_t i : {0, 1}) signals_[i] += views[i].signal / static_cast<double>(examples.size());
  }
  centres_ = centres_ && signals_[1] > kLeastCentredShare * signals_[0];
}

/// It lies below the widest gap between the powers of the slices along any axis.
void Answer::find_small_part(std::span<const Tensor> examples) {
  double widest = kLeastGap;
  for (std::int64_t axis = 0; axis < type_.rank(); ++axis) {
    if (type_.dim(axis) == 1) continue;
    const std::vector<double> powers = slice_powers(examples, axis);
    std::vector<double> rising = powers;
    std::erase(rising, 0);
    std::ranges::sort(rising);
    for (std::int64_t count = 1; count < std::ssize(rising); ++count) {
      if (count * kMostSlicesPerSmallOne < type_.dim(axis) || rising[count] <= widest * rising[count - 1]) continue;
      widest = rising[count] / rising[count - 1];
      axis_ = axis;
      stride_ = row_major_strides(type_.shape())[axis];
      small_.clear();
      for (const double power : powers) small_.push_back(power > 0 && power < rising[count]);
    }
  }
}

bool Answer::is_small(std::int64_t element) const {
  return !small_.empty() && small_[element / stride_ % std::ssize(small_)];
}

Answer::Views Answer::compare(const Tensor& exact, const Tensor& noisy) const {
  const Tensor wanted = cast(exact, DType::F32);
  const Tensor got = cast(noisy, DType::F32);
  const std::span<const float> right = wanted.data<float>();
  const std::span<const float> wrong = got.data<float>();
  Views views;
  for (std::int64_t i = 0; i < wanted.size(); ++i) views[is_small(i) ? 1 : 0].add(right[i], wrong[i]);
  for (std::int64_t first = 0; centres_ && first < wanted.size(); first += type_.shape().back()) {
    const std::int64_t length = type_.shape().back();
    const double right_mean = mean_signal(right.subspan(first, length));
    const double wrong_mean = mean_signal(wrong.subspan(first, length));
    for (std::int64_t i = first; i < first + length; ++i) views[1].add(right[i] - right_mean, wrong[i] - wrong_mean);
  }
  return views;
}

std::string Answer::describe(std::size_t view) const {
  if (small_.empty()) return "";
  std::vector<std::string> runs;
  for (auto first = small_.begin(); (first = std::find(first, small_.end(), view == 1)) != small_.end();) {
    const auto end = std::find(first, small_.end(), view != 1);
    runs.push_back(end - first == 1 ? fmt::format("{}", first - small_.begin())
                                    : fmt::format("{} to {}", first - small_.begin(), end - small_.begin() - 1));
    first = end;
  }
  if (runs.size() > kMostRunsNamed) {
    runs.resize(kMostRunsNamed);
    runs.emplace_back("and more");
  }
  return fmt::format("output {} at {} along axis {}", position_, joined(runs), axis_);
}

Tensor Answer::probe(std::uint64_t seed) const {
  Tensor probe = random_tensor(type_.with_dtype(DType::F32), seed);
  const std::span<float> weights = probe.mutable_data<float>();
  const auto unit = [&](std::size_t view) { return signals_[view] > 0 ? 1 / std::sqrt(signals_[view]) : 0; };
  const std::array units{unit(0), unit(1)};
  const std::int64_t length = centres_ ? type_.shape().back() : type_.size();
  for (std::int64_t first = 0; first < type_.size(); first += length) {
    for (float& weight : weights.subspan(first, length)) weight = weight < 0 ? -1 : 1;
    const double shared = centres_ ? mean_signal(weights.subspan(first, length)) : 0;
    for (std::int64_t i = first; i < first + length; ++i) {
      const double own = (weights[i] - shared) * units[centres_ || is_small(i) ? 1 : 0];
      weights[i] = static_cast<float>(own + (shared * units[0]));
    }
  }
  return cast(probe, type_.dtype());
}

}  // namespace rewrite
