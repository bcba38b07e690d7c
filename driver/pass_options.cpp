#include "driver/pass_options.hpp"

#include "backends/table.hpp"
#include "serialize/npy/bind.hpp"

namespace rewrite {
namespace {

void check_quantizer_options(const Request& request) {
  const auto require = [](bool is_given, std::string_view option, bool is_met) {
    if (is_given && !is_met) throw UsageError(fmt::format("--{} needs --quantize", option));
  };
  // -O2 quantizes mixed arithmetic on its own.
  const bool may_quantize = request.quantize || request.optimize;
  require(request.calibration.has_value(), "calibration", may_quantize);
  require(request.per_tensor, "per-tensor", may_quantize);
  require(request.ranges.has_value(), "ranges", may_quantize);
  require(!request.precision.modules.empty(), "precision", request.quantize.has_value());
  require(request.precision.min_snr_db.has_value(), "min-snr", request.quantize.has_value());
  require(request.accuracy, "accuracy", request.quantize.has_value());
  if (request.precision.min_snr_db && request.quantize != Scheme::Int8)
    throw UsageError("--min-snr needs --quantize int8");
  if (const std::optional<DType> codes = request.io.codes;
      codes && codes != DType::I8 && codes != DType::U8 && codes != DType::I16)
    throw UsageError(fmt::format("--io can't be {}", to_string(*codes)));
}

}  // namespace

CompileOptions pass_options_of(const Request& request) {
  check_quantizer_options(request);
  CompileOptions options{.optimize = request.optimize,
                         .quantize = request.quantize,
                         .per_tensor = request.per_tensor,
                         .measures_layers = request.accuracy || !request.reports.empty(),
                         .precision = request.precision,
                         .ports = request.io,
                         .early_cleanups = early_cleanups};
  options.quantizer.method = request.ranges.value_or(options.quantizer.method);
  options.quantizer.progress = request.listener.progress;
  return options;
}

std::function<Samples()> calibration_of(const Request& request, const Workspace& workspace, const Loaded& model,
                                        const Graph& graph) {
  if (const std::optional<Source>& source = request.calibration) {
    const auto file = std::make_shared<SampleFile>(graph, contents_of(*source), source->path);
    const auto at = [file](std::size_t index) { return (*file)[static_cast<std::int64_t>(index)]; };
    return [samples = Samples{static_cast<std::size_t>(file->size()), at}] { return samples; };
  }
  return [&workspace, read = model.samples, has_warned = std::make_shared<bool>()] {
    if (!read) throw error("quantizing needs samples of the inputs").with_help("give them with --calibration DATA.npz");
    std::vector<Tensor> inputs = read();
    if (!std::exchange(*has_warned, true)) {
      workspace.warn(Diagnostic::warning("calibrating on the model's example inputs alone",
                                         "give real data with --calibration DATA.npz"));
    }
    return Samples{1, [inputs](std::size_t) { return inputs; }};
  };
}

}  // namespace rewrite
