#include "driver/verification.hpp"

#include <algorithm>
#include <array>
#include <random>

#include <range/v3/view/enumerate.hpp>

#include "ir/compare.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/order.hpp"

namespace rewrite {
namespace {

/// A small graph may hide a fault on one input, and is quick to run. A large one shows it in many elements.
constexpr std::int64_t kSmallGraphElements = 1 << 18;
constexpr std::size_t kMostTrialsOfLargeGraph = 4;
/// How far random codes lie from their middle, as a share of their range, in the order of trying. None stands for the
/// real ones in another order.
constexpr std::array<std::optional<double>, 6> kSpreads{{std::nullopt, 0.125, 1.0 / 32, 1.0, 1.0 / 128, 0.25}};

std::int64_t elements_computed(const Graph& graph) {
  std::int64_t count = 0;
  for (const NodeId node : topological_order(graph)) {
    if (graph.operands(node).empty()) continue;
    for (const Type type : graph.result_types(node)) count = std::min(count + type.size(), kMaxElements);
  }
  return count;
}

std::vector<std::int64_t> integers_of(const Tensor& tensor) {
  const Tensor wide = cast(tensor, DType::I64);
  return {wide.data<std::int64_t>().begin(), wide.data<std::int64_t>().end()};
}

/// By hand, since `std::shuffle` differs between standard libraries, and the same model must give the same program.
Tensor shuffled(const Tensor& tensor, std::mt19937_64& random) {
  Tensor result = tensor.clone();
  const std::size_t width = byte_size(tensor.dtype());
  std::byte* const data = result.mutable_data<std::byte>().data();
  for (std::size_t count = tensor.size(); count > 1; --count) {
    const std::size_t other = random() % count;
    if (other + 1 < count)
      std::swap_ranges(data + (other * width), data + ((other + 1) * width), data + ((count - 1) * width));
  }
  return result;
}

/// `real` may be empty.
Tensor made_up(Type type, const Tensor& real, std::optional<double> spread, std::mt19937_64& random) {
  const DType dtype = type.dtype();
  // Wide integers may be indices, which must stay in range and may have to differ.
  const bool is_wide = is_integer(dtype) && bit_width(dtype) > 16;
  if (real && (is_wide || (!spread && !real.is_splat()))) return shuffled(real, random);
  if (is_wide) return shuffled(run_op("iota", {}, {type.size(), dtype}).reshaped(type.shape()), random);
  if (!is_integer(dtype)) return random_tensor(type, random());

  double middle = 0;
  if (std::vector<std::int64_t> codes = real ? integers_of(real) : std::vector<std::int64_t>(); !codes.empty()) {
    const auto median = codes.begin() + (std::ssize(codes) / 2);
    std::ranges::nth_element(codes, median);
    middle = static_cast<double>(*median);
  }
  const auto lowest = static_cast<double>(lowest_integer(dtype));
  const auto highest = static_cast<double>(highest_integer(dtype));
  const double reach = std::round((highest - lowest) * spread.value_or(0.25));
  return random_tensor(type, random(), std::max(lowest, middle - reach), std::min(highest, middle + reach));
}

/// Whether a fault would show in it: it is not all one value, and not mostly at the top of its range. At the bottom,
/// much may be what a ReLU has cut off.
bool is_telling(const Tensor& output) {
  if (output.size() < 2 || !is_integer(output.dtype())) return true;
  const std::vector<std::int64_t> codes = integers_of(output);
  return !output.is_splat() && 4 * std::ranges::count(codes, highest_integer(output.dtype())) <= std::ssize(codes);
}

/// Returns whether its outputs are telling.
bool add_trial(std::vector<Trial>& trials, const Graph& graph, const std::vector<Tensor>& inputs) try {
  trials.push_back({inputs, evaluate(graph, inputs)});
  return std::ranges::all_of(trials.back().outputs, is_telling);
} catch (const Error&) {
  return false;
}

}  // namespace

std::vector<Trial> trials_for(const Graph& graph, const std::vector<Tensor>& real) {
  std::vector<Trial> trials;
  if (!real.empty()) add_trial(trials, graph, real);
  const bool real_serves = !trials.empty();
  const bool is_small = elements_computed(graph) <= kSmallGraphElements;
  const std::vector<Type> types = graph.input_types();
  std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): the same trials every time
  for (const std::optional<double> spread : kSpreads) {
    std::vector<Tensor> inputs;
    for (const auto& [i, type] : ranges::views::enumerate(types))
      inputs.push_back(made_up(type, real_serves ? real[i] : Tensor(), spread, random));
    const bool tells = add_trial(trials, graph, inputs);
    if (types.empty() || (!is_small && (tells || trials.size() == kMostTrialsOfLargeGraph))) break;
  }
  if (trials.empty()) {
    // Only indices make a graph fail, and the first place is always in range.
    std::vector<Tensor> inputs;
    inputs.reserve(types.size());
    for (const Type type : types)
      inputs.push_back(bit_width(type.dtype()) > 16 ? Tensor::filled(type, 0) : made_up(type, {}, {}, random));
    add_trial(trials, graph, inputs);
  }
  return trials;
}

Verdict judge_payload(const Backend& backend, const Bytes& payload, const Graph& graph,
                      std::span<const Trial> trials) try {
  const Executor execute = backend.executor(payload);
  Verdict verdict{Verdict::Kind::Unknown, "no input was found on which its graph has an answer"};
  for (const Trial& trial : trials) {
    try {
      const std::vector<Tensor> results = execute(trial.inputs, graph.output_types());
      for (const auto& [i, result] : ranges::views::enumerate(results)) {
        if (const std::optional<std::string> wrong =
                result == trial.outputs[i] ? std::nullopt : difference(result, trial.outputs[i]))
          return {Verdict::Kind::Wrong, fmt::format("in output {}, {}", i, *wrong)};
      }
      verdict = {Verdict::Kind::Right};
    } catch (const NotModelled& unknown) {
      // It may be these inputs that lead past what is modelled, as by an overflow.
      if (verdict.kind != Verdict::Kind::Right) verdict.detail = unknown.message();
    }
  }
  return verdict;
} catch (const NotModelled& unknown) {
  return {Verdict::Kind::Unknown, unknown.message()};
} catch (const Error& fault) {
  return {Verdict::Kind::Wrong, fault.message()};
}

}  // namespace rewrite
