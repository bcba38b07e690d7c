#include "passes/objections.hpp"

#include <algorithm>

#include "ir/order.hpp"
#include "ir/regions.hpp"

namespace rewrite {
namespace {

void warn_of_float_work(Compiled& compiled, const Target& target, const CompileOptions& options) {
  const auto count =
      std::count_if(compiled.host_ops.begin(), compiled.host_ops.end(), [](const HostOp& op) { return op.is_float; });
  if (count == 0 || !target.is_integer_only()) return;
  compiled.warnings.push_back(
      Diagnostic::warning(fmt::format("{} float {} on the host; {} runs only integers", count,
                                      count == 1 ? "op stays" : "ops stay", target.name),
                          options.quantize ? "" : "--quantize int8 quantizes what the model leaves in float"));
}

void warn_of_silence(Compiled& compiled) {
  if (!compiled.accuracy) return;
  const std::vector<Output>& outputs = compiled.program.main.outputs();
  for (const std::size_t position : compiled.accuracy->silent_outputs) {
    if (position >= outputs.size()) continue;
    const auto port =
        std::ranges::count_if(std::span(outputs).first(position), [](const Output& each) { return !each.updates; });
    compiled.warnings.push_back(Diagnostic::warning(
        fmt::format("`{}` is zero on every sample, so its accuracy is unknown", compiled.ports.outputs.at(port).name),
        "give samples on which the model has an answer"));
  }
}

void warn_of_ruin(Compiled& compiled, const Target& target, const CompileOptions& options) {
  if (!compiled.accuracy || !is_ruined(*compiled.accuracy) || options.precision.min_snr_db) return;
  const bool may_widen = options.quantize == Scheme::Int8 && target.capabilities.has("int16");
  const Accuracy& accuracy = *compiled.accuracy;
  compiled.warnings.push_back(Diagnostic::warning(
      fmt::format(
          "quantization ruins {} has a signal-to-noise ratio of {:.1f} dB",
          accuracy.worst_part.empty() ? "this model: its output" : "a part of this model: " + accuracy.worst_part,
          accuracy.snr_db),
      fmt::format("--accuracy names the layers at fault, and {}",
                  may_widen ? "--min-snr 20 gives them 16 bits" : "--precision MODULE=float spares one")));
}

}  // namespace

void check_scheme(const Target& target, const CompileOptions& options) {
  if (!options.quantize || target.vocabulary != TargetVocabulary::Tosa) return;
  if (!target.capabilities.has("int")) {
    throw error("{} has no quantized arithmetic", target.name)
        .with_help("leave out --quantize, or add +INT to the target");
  }
  if (options.quantize == Scheme::A16W8 && !target.capabilities.has("int16")) {
    throw error("{} has no 16-bit arithmetic", target.name)
        .with_help("use --quantize int8, or add +int16 to the target");
  }
  const std::vector<ModulePrecision>& modules = options.precision.modules;
  const bool widens = options.precision.min_snr_db ||
                      std::any_of(modules.begin(), modules.end(),
                                  [](const ModulePrecision& each) { return each.precision == Precision::A16W8; });
  if (widens && !target.capabilities.has("int16")) {
    throw error("{} has no 16-bit arithmetic", target.name)
        .with_help("leave out --min-snr and --precision PATTERN=a16w8, or add +int16 to the target");
  }
}

void refuse_float_layers(const Graph& model, const Target& target) {
  std::vector<std::pair<const Graph*, NodeId>> nodes;
  for (const Graph* graph : with_all_regions(model)) {
    for (const NodeId node : topological_order(*graph)) {
      if (graph->op(node).has(Trait::Quantizes) || graph->op(node).has(Trait::Dequantizes)) return;
      if (graph->op(node).has(Trait::Multiplies)) nodes.emplace_back(graph, node);
    }
  }
  for (const auto& [graph, node] : nodes) {
    if (!is_float(graph->type(graph->result(node)).dtype())) continue;
    throw error("{} runs only integers, and the model is not quantized", target.name)
        .with_note("its first float layer is " + describe(*graph, node))
        .with_help("add `--quantize int8 --calibration samples.npz`, or quantize it in PyTorch with PT2E");
  }
}

void add_warnings(Compiled& compiled, const Target& target, const CompileOptions& options) {
  warn_of_float_work(compiled, target, options);
  warn_of_ruin(compiled, target, options);
  warn_of_silence(compiled);
}

}  // namespace rewrite
