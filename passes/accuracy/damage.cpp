#include "passes/accuracy/damage.hpp"

#include <cmath>
#include <map>

#include "ir/op_table.hpp"
#include "passes/accuracy/gradients.hpp"

namespace rewrite {
namespace {

/// The errors of neighbours may add up, as they do in a channel that is nearly constant. Those of this many stretches
/// of a tensor are taken to be unrelated, which makes the estimate steadier.
constexpr std::int64_t kStretches = 32;

/// Of the errors that are larger than `least`.
double noise_of(const Sighting& seen, float least) {
  const std::span<const float> errors = seen.shown.data<float>();
  const std::span<const float> gradient = seen.gradient.data<float>();
  double noise = 0;
  for (std::int64_t stretch = 0; stretch < kStretches; ++stretch) {
    double sum = 0;
    for (auto i = stretch * std::ssize(errors) / kStretches; i < (stretch + 1) * std::ssize(errors) / kStretches; ++i) {
      const float term = errors[i] * gradient[i];
      sum += std::isfinite(term) && std::abs(errors[i]) > least ? term : 0;
    }
    noise += sum * sum;
  }
  return noise;
}

/// A graph that computes as the float model does, and beside that the error of each rounding.
struct Errors {
  Errors(Graph quantized, std::span<const Rounding> roundings) : graph(std::move(quantized)) {
    // The error of a constant is seen in the result of its reader, which may be much smaller.
    std::map<NodeId, std::pair<std::vector<ValueId>, const Rounding*>> layers;
    IdMap<ValueId, ValueId> rounded_forms;
    for (const Rounding& rounding : roundings) {
      const ValueId exact = rounding.exact ? graph.add_constant(rounding.exact) : before_rounding(rounding.value);
      graph.replace_uses(rounding.value, exact);
      if (!rounding.exact) {
        watch(rounding.value, exact, rounding);
      } else {
        rounded_forms[exact] = rounding.value;
        graph.for_each_user(exact, [&](NodeId layer) {
          if (graph.result_count(layer) == 1 && is_float(graph.type(graph.result(layer)).dtype()))
            layers[layer].second = &rounding;
        });
      }
    }
    for (auto& [layer, entry] : layers) {
      for (const ValueId each : graph.operands(layer))
        entry.first.push_back(rounded_forms.get(each) ? rounded_forms.get(each) : each);
      watch(graph.result(graph.add_copy(graph, layer, entry.first)), graph.result(layer), *entry.second);
    }
  }

  /// A value of its own, since other readers may see the same tensor on another grid.
  ValueId before_rounding(ValueId rounded) {
    const ValueId codes = graph.operands(graph.producer(rounded)).front();
    const ValueId exact = graph.operands(graph.producer(codes)).front();
    return graph.apply(builtin_op("view"), {exact, graph.type(exact).shape()});
  }

  void watch(ValueId noisy, ValueId exact, const Rounding& cause) {
    watches.push_back({graph.apply(builtin_op("sub"), {noisy, exact}), exact});
    causes.push_back(&cause);
  }

  Graph graph;
  std::vector<Watch> watches;
  std::vector<const Rounding*> causes;  ///< for each watch
};

}  // namespace

IdMap<OriginId, Damage> estimate_damage(const Graph& quantized, std::span<const Rounding> roundings,
                                        const Samples& samples, std::span<const Answer> answers, const Engine& engine) {
  Errors errors(quantized, roundings);
  std::vector noise(errors.watches.size(), std::vector<Damage>(samples.count));
  watch_gradients(std::move(errors.graph), errors.watches, samples, answers, engine, [&](const Sighting& seen) {
    const Rounding& cause = *errors.causes[seen.watch];
    Damage& found = noise[seen.watch][seen.sample];
    (cause.grid ? found.activations : found.weights) = noise_of(seen, 0);
    if (cause.exact) return;
    const double step = quantized.argument(quantized.producer(cause.value), "scale").real();
    found.clipping = noise_of(seen, static_cast<float>(step));
  });
  IdMap<OriginId, Damage> damage;
  for (std::size_t i = 0; i < noise.size(); ++i) {
    if (!errors.causes[i]->layer) continue;
    Damage& sum = damage[errors.causes[i]->layer];
    for (const Damage& each : noise[i]) {
      sum.activations += each.activations / static_cast<double>(samples.count);
      sum.clipping += each.clipping / static_cast<double>(samples.count);
      sum.weights += each.weights / static_cast<double>(samples.count);
    }
  }
  return damage;
}

}  // namespace rewrite
