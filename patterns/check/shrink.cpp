#include "patterns/check/shrink.hpp"

#include <algorithm>
#include <cmath>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/tensor_ops.hpp"
#include "patterns/check/judge.hpp"
#include "patterns/check/mutate.hpp"

namespace rewrite::check {
namespace {

constexpr int kShrinkingDraws = 4000;
constexpr std::int64_t kShrinkingWork = 20'000'000;
constexpr std::int64_t kMostElementsToSimplify = 64;
constexpr std::uint64_t kSeedsToAbbreviate = 40;

std::int64_t weight_of(const Attr& attr) {
  if (attr.is_int()) return static_cast<std::int64_t>(2 * std::log2(1 + std::fabs(attr.real())));
  if (attr.is_float()) return std::ssize(to_string(attr));
  std::int64_t weight = attr.is_none() ? 0 : 1;
  for (const Attr& item : attr.is_list() ? attr.list() : std::vector<Attr>()) weight += 1 + weight_of(item);
  return weight;
}

/// How hard a sketch is to read.
std::int64_t weight_of(const Sketch& sketch) {
  std::int64_t weight = 0;
  for (const Step& step : sketch.steps) {
    const Type type = step.types.front();
    weight += (!step.is_leaf() ? 40 : step.is_constant ? 8 : 4) + (step.has_other_use ? 4 : 0);
    if (step.is_leaf())
      weight += (4 * type.rank()) + (4 * std::abs(type.size() - 1)) + (type.dtype() == DType::F32 ? 0 : 1);
    for (const auto& [i, argument] : ranges::views::enumerate(step.arguments)) {
      if (argument != step.op->params[i].default_value) weight += weight_of(argument);
    }
  }
  return weight;
}

/// After a change of the inputs. If so, it describes the fault anew.
bool keeps_fault(Counterexample& found, const Subject& subject) {
  const Verdict verdict =
      judge(found.given, *found.rewritten, found.inputs, *subject.rule, subject.targets[found.sketch.target]);
  found.fault = verdict.fault.value_or(found.fault);
  return verdict.fault.has_value();
}

/// Rounds each element of the inputs, or makes it 0 or 1, if the fault stays.
void simplify_inputs(Counterexample& found, const Subject& subject) {
  for (Tensor& input : found.inputs) {
    for (std::int64_t i = 0; i < input.size() && input.size() <= kMostElementsToSimplify; ++i) {
      const Tensor old = input;
      const double value = old.at(i).real();
      for (const double simpler : {0.0, 1.0, std::round(value), std::round(value * 10) / 10}) {
        if (simpler == value) break;
        input = Tensor::allocate(old.type());
        for (std::int64_t j = 0; j < old.size(); ++j) input.set(j, j == i ? Attr(simpler) : old.at(j));
        if (keeps_fault(found, subject)) break;
        input = old;
      }
    }
  }
}

/// Puts seeded values, or one value, in place of each long input if the fault stays, so that it can be written briefly.
void abbreviate_inputs(Counterexample& found, const Subject& subject) {
  found.spellings.resize(found.inputs.size());
  for (auto&& [input, spelling] : ranges::views::zip(found.inputs, found.spellings)) {
    if (input.size() <= kMostElementsToSimplify || input.is_splat()) continue;
    const Tensor old = input;
    const Tensor reals = cast(old, DType::F64);
    const auto [low, high] = std::ranges::minmax(reals.data<double>());
    if (!(high - low < 0x1p52)) continue;
    const auto written = [&](double end) {
      return is_float(old.dtype()) ? to_string(Attr(end)) : fmt::format("{:.0f}", end);
    };
    for (std::uint64_t seed = 0; seed < kSeedsToAbbreviate; ++seed) {
      input = seed == 0 ? Tensor::filled(old.type(), high) : random_tensor(old.type(), seed, low, high);
      if (keeps_fault(found, subject)) {
        if (seed > 0) spelling = fmt::format("{{random {} in {}..{}}}", seed, written(low), written(high));
        break;
      }
      input = old;
    }
  }
}

}  // namespace

Counterexample shrunk(Counterexample found, const Subject& subject, const Library& library, Random& random) {
  std::int64_t most_elements = 1024;
  for (const Step& step : found.sketch.steps) most_elements = std::max(most_elements, step.types.front().size());
  std::int64_t work = 0;
  for (int draw = 0; draw < kShrinkingDraws && work < kShrinkingWork; ++draw) {
    Sketch smaller = found.sketch;
    try {
      for (int changes = random.one_in(3) ? 2 : 1; changes > 0; --changes)
        mutate(smaller, subject.mentions, subject.targets.size(), random);
    } catch (const Error&) {
      continue;
    }
    if (weight_of(smaller) >= weight_of(found.sketch)) continue;
    Trial trial = run_trial(subject, library, smaller,
                            {.most_elements = most_elements, .input_sets = 8, .repairs = true}, random);
    work += trial.work;
    if (trial.counterexample && weight_of(smaller) < weight_of(found.sketch) &&
        trial.counterexample->rewritten.has_value() == found.rewritten.has_value()) {
      found = std::move(*trial.counterexample);
    }
  }
  if (!found.rewritten) return found;
  simplify_inputs(found, subject);
  abbreviate_inputs(found, subject);
  return found;
}

}  // namespace rewrite::check
