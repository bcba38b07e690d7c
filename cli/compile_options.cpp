#include "cli/compile_options.hpp"

#include "cli/precision.hpp"
#include "ir/support/os/file.hpp"
#include "serialize/npy/bind.hpp"

namespace rewrite {
namespace {

void draw_progress(const Console& console, std::size_t done, std::size_t total) {
  constexpr std::size_t kWidth = 30;
  const std::size_t filled = total == 0 ? kWidth : done * kWidth / total;
  console.err(done >= total
                  ? "\r\x1b[K"
                  : fmt::format("\rcalibrating [{:<{}}] {}%", std::string(filled, '#'), kWidth, done * 100 / total));
}

}  // namespace

std::vector<Option> pipeline_options() {
  return {{"target,t", "T", "a target's name, a TOSA string or a descriptor file; see `rewrite targets`"},
          {"level,O", "1|2", "-O2 keeps all it can on the accelerator; the default is 1"},
          {"quantize", "int8|a16w8", "quantize the model, with 8-bit or 16-bit activations"},
          {"calibration", "DATA.npz", "samples of the inputs, to choose the scales by"},
          {"per-tensor", nullptr, "one scale for each weight, not for each of its channels"},
          {"ranges", "histogram|minmax", "how an activation's range is chosen"},
          {"precision", "PATTERN=P", "give the modules that match int8, a16w8 or float; may be repeated", true},
          {"min-snr", "DB", "widen the fewest layers to 16 bits that reach this signal-to-noise ratio"},
          {"io", "int8|uint8|int16", "take and return integers in place of floats"},
          {"io-layout", "nchw|nhwc", "take and return tensors of rank 4 with their channels last"},
          kRulesOption};
}

CompileOptions compile_options_of(const CommandLine& line, const Console& console) {
  CompileOptions options;
  options.optimize = line.choice("level", {"1", "2"}) == "2";
  if (const std::optional<std::string> scheme = line.choice("quantize", {"int8", "a16w8"})) {
    options.quantize = *scheme == "int8" ? Scheme::Int8 : Scheme::A16W8;
  }
  options.per_tensor = line.has("per-tensor");
  if (const std::optional<std::string> method = line.choice("ranges", {"histogram", "minmax"})) {
    options.quantizer.method = *method == "minmax" ? RangeMethod::MinMax : RangeMethod::Histogram;
  }
  if (const std::optional<std::string> codes = line.choice("io", {"int8", "uint8", "int16"})) {
    options.ports.codes = *codes == "int8" ? DType::I8 : *codes == "uint8" ? DType::U8 : DType::I16;
  }
  options.ports.channels_last = line.choice("io-layout", {"nchw", "nhwc"}) == "nhwc";
  for (const char* option : {"calibration", "per-tensor", "ranges"}) {
    if (line.has(option) && !options.quantize && !options.optimize)
      throw UsageError(fmt::format("--{} needs --quantize", option));
  }
  options.precision = precision_options_of(line);
  for (const char* option : {"precision", "min-snr", "accuracy"}) {
    if (line.has(option) && !options.quantize) throw UsageError(fmt::format("--{} needs --quantize", option));
  }
  if (line.has("min-snr") && options.quantize != Scheme::Int8) throw UsageError("--min-snr needs --quantize int8");
  options.measures_layers = line.has("accuracy");
  if (console.err_is_terminal)
    options.quantizer.progress = [&console](std::size_t done, std::size_t total) {
      draw_progress(console, done, total);
    };
  return options;
}

std::function<Samples()> calibration_of(const CommandLine& line, const Console& console, const Loaded& model,
                                        const Graph& graph) {
  if (const std::optional<std::string> path = line.find("calibration")) {
    const auto file = std::make_shared<SampleFile>(graph, read_file(*path), *path);
    const auto at = [file](std::size_t index) { return (*file)[static_cast<std::int64_t>(index)]; };
    return [samples = Samples{static_cast<std::size_t>(file->size()), at}] { return samples; };
  }
  return [&console, read = model.samples, has_warned = std::make_shared<bool>()] {
    if (!read) throw error("quantizing needs samples of the inputs").with_help("give them with --calibration DATA.npz");
    std::vector<Tensor> inputs = read();
    if (!std::exchange(*has_warned, true)) {
      console.err(Diagnostic::warning("calibrating on the model's example inputs alone",
                                      "give real data with --calibration DATA.npz")
                      .render());
    }
    return Samples{1, [inputs](std::size_t) { return inputs; }};
  };
}

}  // namespace rewrite
