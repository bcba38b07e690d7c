#include "driver/accuracy_text.hpp"

#include <algorithm>

#include "ir/support/words.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kMostLayersListed = 10;

/// Nothing unless the backend has an estimate for every delegate.
std::optional<std::int64_t> cycles_of(const Compiled& compiled, const PayloadMaker& payloads) {
  std::optional<std::int64_t> total;
  for (const Delegate& delegate : compiled.program.delegates) {
    const std::optional<Costs>& costs = payloads.of(delegate).costs;
    if (!costs) return std::nullopt;
    total = total.value_or(0) + costs->cycles;
  }
  return total;
}

std::string describe_damage(const Accuracy& accuracy, const Graph& model) {
  if (accuracy.layers.empty()) return "";
  std::vector<LayerAccuracy> layers = accuracy.layers;
  std::stable_sort(layers.begin(), layers.end(),
                   [](const LayerAccuracy& a, const LayerAccuracy& b) { return a.alone_snr_db < b.alone_snr_db; });
  layers.resize(std::min(layers.size(), kMostLayersListed));
  std::string text = fmt::format("the layers that do most damage, of {} that together leave {:.1f} dB:\n",
                                 accuracy.layers.size(), accuracy.snr_db);
  text += "     alone  at output  layer\n";
  for (const LayerAccuracy& layer : layers) {
    text += fmt::format("  {:5.1f} dB   {:5.1f} dB  {}\n", layer.alone_snr_db, layer.snr_db,
                        to_string(model.origin(layer.origin)));
  }
  return text;
}

std::string describe_widening(const Accuracy& accuracy, const Graph& model) {
  if (accuracy.widened.empty())
    return fmt::format("no layer needs widening: the model has {:.1f} dB\n", accuracy.snr_db);
  std::string text = fmt::format("widened {} to 16 bits, which gives {:.1f} dB:\n",
                                 counted(accuracy.widened.size(), "layer"), accuracy.snr_db);
  for (const OriginId layer : accuracy.widened) text += "  " + to_string(model.origin(layer)) + "\n";
  return text;
}

}  // namespace

std::string describe_accuracy(const Compiled& compiled, const CompileOptions& options, const PayloadMaker& payloads,
                              const Recompiler& recompile) {
  if (!compiled.accuracy) return "";
  const Accuracy& accuracy = *compiled.accuracy;
  const Graph& model = compiled.program.main;
  std::string text = describe_damage(accuracy, model);
  if (options.precision.min_snr_db) text += describe_widening(accuracy, model);
  const std::optional<std::int64_t> cycles = accuracy.widened.empty() ? std::nullopt : cycles_of(compiled, payloads);
  if (cycles) {
    CompileOptions plain = options;
    plain.precision.min_snr_db.reset();
    plain.measures_layers = false;
    if (const std::int64_t before = cycles_of(recompile(plain), payloads).value_or(0); before > 0) {
      text += fmt::format("that takes {} cycles in place of {} ({:+.1f}%)\n", *cycles, before,
                          100 * static_cast<double>(*cycles - before) / static_cast<double>(before));
    }
  }
  return printable(text);
}

}  // namespace rewrite
