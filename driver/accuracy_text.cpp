#include "driver/accuracy_text.hpp"

#include <algorithm>

#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"
#include "serialize/report/text.hpp"

namespace rewrite {
namespace {

constexpr std::size_t kMostLayersListed = 10;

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

std::string listed(const std::vector<OriginId>& layers, const Graph& model) {
  std::string text;
  for (const OriginId layer : std::span(layers).first(std::min(layers.size(), kMostLayersListed)))
    text += "  " + to_string(model.origin(layer)) + "\n";
  if (layers.size() > kMostLayersListed) text += fmt::format("  and {} more\n", layers.size() - kMostLayersListed);
  return text;
}

std::string describe_free_remedies(const Remedies& remedies) {
  std::vector<std::string> deeds;
  if (remedies.equalized > 0) deeds.push_back("equalized the channels of " + counted(remedies.equalized, "tensor"));
  if (remedies.rotated > 0) deeds.push_back("rotated " + counted(remedies.rotated, "residual stream"));
  if (remedies.folded > 0) deeds.push_back("folded gains or offsets into " + counted(remedies.folded, "layer"));
  if (remedies.unclipped > 0) deeds.push_back("kept the extremes of " + counted(remedies.unclipped, "layer"));
  if (remedies.corrects_drift) deeds.emplace_back("took the mean errors out by the biases");
  std::string text = deeds.empty() ? "" : fmt::format("at no cost: {}\n", joined(deeds));
  if (remedies.scaled_on_host > 0) {
    text += fmt::format("the host scales the unlike parts of {}; --max-cost 1 forbids that\n",
                        remedies.scaled_on_host == 1 ? "an input or output"
                                                     : fmt::format("{} inputs or outputs", remedies.scaled_on_host));
  }
  return text;
}

std::string describe_price(const Price& before, const Price& after, bool was_asked_for) {
  if (!before.cycles || !after.cycles || *before.cycles == 0) return "";
  // Weights keep 8 bits, but a table of embeddings grows with its layer.
  const std::string flash = after.payload_bytes > before.payload_bytes + (before.payload_bytes / 10)
                                ? fmt::format(", {} of payloads in place of {}", size_text(after.payload_bytes),
                                              size_text(before.payload_bytes))
                                : "";
  return fmt::format("that takes {} cycles in place of {} ({:+.1f}%){}, and {} of scratch in place of {}{}\n",
                     *after.cycles, *before.cycles,
                     100 * static_cast<double>(*after.cycles - *before.cycles) / static_cast<double>(*before.cycles),
                     flash, size_text(after.sram_bytes), size_text(before.sram_bytes),
                     was_asked_for ? "" : "; --max-cost 1 forbids that");
}

std::string describe_remedies(const Accuracy& accuracy, const Graph& model, bool was_asked_for) {
  const Remedies& remedies = accuracy.remedies;
  std::string text = describe_free_remedies(remedies);
  if (!remedies.grouped.empty()) {
    text += fmt::format("split {} into groups of channels:\n", counted(remedies.grouped.size(), "layer")) +
            listed(remedies.grouped, model);
  }
  if (!accuracy.widened.empty()) {
    text += fmt::format("widened {} to 16 bits, which gives {:.1f} dB:\n", counted(accuracy.widened.size(), "layer"),
                        accuracy.snr_db) +
            listed(accuracy.widened, model);
  }
  if (remedies.price_before && remedies.price_after)
    text += describe_price(*remedies.price_before, *remedies.price_after, was_asked_for);
  if (!text.empty())
    text.insert(0, fmt::format("as it stands, the model would have {:.1f} dB\n", remedies.plain_snr_db));
  if (!remedies.obstacle.empty()) text += fmt::format("note: no remedy could be tried: {}\n", remedies.obstacle);
  if (was_asked_for && accuracy.widened.empty())
    text += fmt::format("no layer needs widening: the model has {:.1f} dB\n", accuracy.snr_db);
  return text;
}

std::string describe_compression(const Accuracy& accuracy, const CompileOptions& options) {
  if (!accuracy.compression) return options.precision.max_loss_db ? "the weights keep all their bits\n" : "";
  const auto& [before, after, coarse_layers, sparse_layers] = *accuracy.compression;
  std::string text =
      fmt::format("gave up {:.1f} of {:.1f} dB for coarser weights in {}{}\n",
                  std::max(accuracy.compression->loss_db(), 0.0), before.snr_db, counted(coarse_layers, "layer"),
                  sparse_layers > 0 ? fmt::format(", and sparse ones in {}", sparse_layers) : "");
  return text + fmt::format("that takes {} of payloads in place of {}, and {} cycles in place of {}\n",
                            size_text(after.price.payload_bytes), size_text(before.price.payload_bytes),
                            after.price.cycles.value_or(0), before.price.cycles.value_or(0));
}

}  // namespace

std::string describe_accuracy(const Compiled& compiled, const CompileOptions& options) {
  if (!compiled.accuracy) return "";
  const Graph& model = compiled.program.main;
  return printable(describe_damage(*compiled.accuracy, model) +
                   describe_remedies(*compiled.accuracy, model, options.precision.min_snr_db.has_value()) +
                   describe_compression(*compiled.accuracy, options));
}

}  // namespace rewrite
