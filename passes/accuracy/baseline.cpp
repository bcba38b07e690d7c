#include "passes/accuracy/baseline.hpp"

#include <algorithm>

#include <range/v3/view/enumerate.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/support/os/parallel.hpp"
#include "passes/calls.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kMostOutputsKept = 32;

/// What the caller gets, less indices and flags if there are floats too: their distance means little.
std::vector<std::size_t> judged_outputs(const Graph& graph) {
  std::vector<std::size_t> floats;
  std::vector<std::size_t> others;
  for (const auto& [i, output] : ranges::views::enumerate(graph.outputs())) {
    if (!output.updates) (is_float(graph.type(graph.value_of(output)).dtype()) ? floats : others).push_back(i);
  }
  return floats.empty() ? others : floats;
}

Tensor best_of_rows(const Tensor& scores) { return run_op("argmax", {scores}, {scores.type().rank() - 1, DType::I64}); }

std::int64_t count_equal(const Tensor& a, const Tensor& b) {
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < a.size(); ++i) count += a.at(i).integer() == b.at(i).integer() ? 1 : 0;
  return count;
}

}  // namespace

/// What some samples add up to.
struct Baseline::Tally {
  void add(const Tally& other) {
    views.resize(std::max(views.size(), other.views.size()));
    for (std::size_t i = 0; i < other.views.size(); ++i) views[i] += other.views[i];
    rows += other.rows;
    agreeing += other.agreeing;
    right += other.right;
    right_in_float += other.right_in_float;
    has_failed = has_failed || other.has_failed;
  }
  [[nodiscard]] auto worst() const { return std::ranges::min_element(views, {}, &Powers::ratio_db); }
  [[nodiscard]] double snr_db() const {
    if (has_failed) return -kExactDb;
    return views.empty() ? kExactDb : worst()->ratio_db();
  }

  std::vector<Powers> views;  ///< two for each answer
  std::int64_t rows = 0;
  std::int64_t agreeing = 0;
  std::int64_t right = 0;
  std::int64_t right_in_float = 0;
  bool has_failed = false;
};

Samples some_of(const Samples& samples, std::size_t most) {
  if (samples.count <= most) return samples;
  return {most, [samples, most](std::size_t i) { return samples.at(i * samples.count / most); }};
}

double or_worst(const std::function<double()>& measure) {
  try {
    return measure();
  } catch (const Error&) {
    return -kExactDb;
  }
}

Baseline::Baseline(const Graph& exact, Samples seen, Samples held_out)
    : exact_(exact),
      seen_(std::move(seen)),
      held_out_(std::move(held_out)),
      outputs_(std::min(has_state(exact) ? SIZE_MAX : kMostOutputsKept, seen_.count + held_out_.count)) {
  if (has_state(exact)) {
    call_in_turn(exact, 0, seen_.count, [&](std::size_t i, std::vector<Tensor> got) { outputs_[i] = std::move(got); });
    call_in_turn(exact, seen_.count, held_out_.count,
                 [&](std::size_t i, std::vector<Tensor> got) { outputs_[i] = std::move(got); });
  } else {
    parallel_for(std::ssize(outputs_), [&](std::int64_t i) { outputs_[i] = evaluate(exact, sample(i)); });
  }
  if (outputs_.empty()) return;
  for (const std::size_t position : judged_outputs(exact)) {
    std::vector<Tensor> examples;
    examples.reserve(outputs_.size());
    for (const std::vector<Tensor>& outputs : outputs_) examples.push_back(outputs[position]);
    answers_.emplace_back(exact, position, examples);
  }
  if (!held_out_.label) return;
  const Type scores = answers_.empty() ? Type(DType::F32, {}) : outputs_.front()[answers_.front().position()].type();
  if (scores.rank() == 0 || held_out_.label(0).size() * scores.shape().back() != scores.size() || scores.size() == 0) {
    throw error("a sample has {} labels, which is not one for each row of the first output, {}",
                held_out_.label(0).size(), to_string(scores));
  }
}

std::vector<Tensor> Baseline::sample(std::size_t index) const {
  return index < seen_.count ? seen_.at(index) : held_out_.at(index - seen_.count);
}

void Baseline::call_in_turn(const Graph& graph, std::size_t first, std::size_t count,
                            const std::function<void(std::size_t, std::vector<Tensor>)>& take) const {
  Session session;
  for (std::size_t index = first; index < first + count; ++index) {
    std::vector<Tensor> inputs = sample(index);
    std::vector<Tensor> outputs = session.call(graph, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (graph.outputs()[i].updates) outputs[i] = {};
    }
    take(index, std::move(outputs));
  }
}

Baseline::Tally Baseline::compare(std::size_t index, const std::vector<Tensor>& outputs) const {
  const std::vector<Tensor> exact = index < outputs_.size() ? outputs_[index] : evaluate(exact_, sample(index));
  Tally tally;
  for (const Answer& answer : answers_) {
    const Answer::Views views = answer.compare(exact[answer.position()], outputs[answer.position()]);
    tally.views.insert(tally.views.end(), views.begin(), views.end());
  }
  const bool has_label = index >= seen_.count && held_out_.label;
  if (!has_label && (answers_.size() != 1 || !answers_.front().classifies())) return tally;
  const Tensor wanted = best_of_rows(exact[answers_.front().position()]);
  const Tensor got = best_of_rows(outputs[answers_.front().position()]);
  tally.rows = wanted.size();
  tally.agreeing = count_equal(wanted, got);
  if (!has_label) return tally;
  const Tensor label = held_out_.label(index - seen_.count);
  tally.right = count_equal(label, got);
  tally.right_in_float = count_equal(label, wanted);
  return tally;
}

Baseline::Tally Baseline::tally(const Graph& quantized, std::size_t first, std::size_t count) const {
  Tally total;
  if (has_state(quantized)) {
    try {
      call_in_turn(quantized, first, count,
                   [&](std::size_t index, const std::vector<Tensor>& outputs) { total.add(compare(index, outputs)); });
    } catch (const Error&) {
      total.has_failed = true;
    }
    return total;
  }
  for (std::size_t done = 0; done < count; done += kMostOutputsKept) {
    std::vector<Tally> tallies(std::min(kMostOutputsKept, count - done));
    parallel_for(std::ssize(tallies), [&](std::int64_t i) {
      const std::vector<Tensor> inputs = sample(first + done + i);
      try {
        tallies[i] = compare(first + done + i, evaluate(quantized, inputs));
      } catch (const Error&) {
        tallies[i].has_failed = true;
      }
    });
    for (const Tally& each : tallies) total.add(each);
  }
  return total;
}

Accuracy Baseline::measure(const Graph& quantized) const {
  const Tally seen = tally(quantized, 0, seen_.count);
  const Tally held_out = tally(quantized, seen_.count, held_out_.count);
  const Tally& worse = held_out.snr_db() <= seen.snr_db() && held_out_.count > 0 ? held_out : seen;
  Accuracy accuracy{.snr_db = worse.snr_db(), .samples = seen_.count + held_out_.count, .held_out = held_out_.count};
  if (seen_.count > 0) accuracy.unseen_loss_db = seen.snr_db() - worse.snr_db();
  if (!worse.views.empty()) {
    const auto view = static_cast<std::size_t>(worse.worst() - worse.views.begin());
    accuracy.worst_part = answers_[view / 2].describe(view % 2);
  }
  for (const auto& [i, answer] : ranges::views::enumerate(answers_)) {
    const auto is_silent = [first = 2 * i](const Tally& part) {
      return !part.has_failed && (part.views.empty() || part.views[first].signal + part.views[first + 1].signal == 0);
    };
    if (is_silent(seen) && is_silent(held_out)) accuracy.silent_outputs.push_back(answer.position());
  }
  accuracy.has_signal = answers_.empty() || accuracy.silent_outputs.size() < answers_.size();
  const auto share = [](std::int64_t count, std::int64_t of) {
    return static_cast<double>(count) / static_cast<double>(of);
  };
  if (const std::int64_t rows = seen.rows + held_out.rows; rows > 0) {
    accuracy.top_one = {share(seen.agreeing + held_out.agreeing, rows)};
    if (held_out_.label && held_out.rows > 0) {
      accuracy.top_one->right = share(held_out.right, held_out.rows);
      accuracy.top_one->right_in_float = share(held_out.right_in_float, held_out.rows);
    }
  }
  return accuracy;
}

double Baseline::snr_db(const std::vector<Tensor>& outputs) const { return compare(0, outputs).snr_db(); }

}  // namespace rewrite
