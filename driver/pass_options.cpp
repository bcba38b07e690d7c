#include "driver/pass_options.hpp"

#include <range/v3/view/zip.hpp>

#include "backends/table.hpp"
#include "serialize/npy/bind.hpp"
#include "serialize/pt2/pt2.hpp"

namespace rewrite {
namespace {

void check_quantizer_options(const Request& request) {
  const auto require = [](bool is_given, std::string_view option, bool is_met) {
    if (is_given && !is_met) throw UsageError(fmt::format("--{} needs --quantize", option));
  };
  // -O2 quantizes mixed arithmetic on its own.
  const bool may_quantize = request.quantize || request.optimize;
  require(request.calibration || !request.method_calibration.empty(), "calibration", may_quantize);
  require(request.per_tensor, "per-tensor", may_quantize);
  require(request.ranges.has_value(), "ranges", may_quantize);
  require(!request.precision.modules.empty(), "precision", request.quantize.has_value());
  require(request.precision.min_snr_db.has_value(), "min-snr", request.quantize.has_value());
  require(request.precision.max_cost.has_value(), "max-cost", request.quantize.has_value());
  require(request.validation || !request.method_validation.empty(), "validation", request.quantize.has_value());
  if (!(request.precision.max_cost.value_or(1) >= 1)) throw UsageError("--max-cost is at least 1");
  require(request.precision.max_loss_db.has_value(), "max-loss", request.quantize.has_value());
  if (!(request.precision.max_loss_db.value_or(0) >= 0)) throw UsageError("--max-loss is at least 0");
  require(request.accuracy, "accuracy", request.quantize.has_value());
  if (request.precision.min_snr_db && request.quantize != Scheme::Int8)
    throw UsageError("--min-snr needs --quantize int8");
}

void check_port_options(const PortOptions& options) {
  const auto check_codes = [](std::optional<DType> codes) {
    if (codes && codes != DType::I8 && codes != DType::U8 && codes != DType::I16)
      throw UsageError(fmt::format("--io can't be {}", to_string(*codes)));
  };
  check_codes(options.codes);
  for (const PortChoice& port : options.each) {
    if (port.codes != DType::F32) check_codes(port.codes);
    if (!port.scale) continue;
    const auto refusal = [&](const std::string& why) { return UsageError(fmt::format("--io {}: {}", port.name, why)); };
    if (!port.codes || is_float(*port.codes)) throw refusal("only integers have a scale");
    // Kernels hold a scale as a float.
    if (!(*port.scale >= 1e-30 && *port.scale <= 1e30)) throw refusal("a scale is from 1e-30 to 1e30");
    if (port.codes == DType::I16 && port.zero != 0) throw refusal("the zero point of int16 is 0");
    if (port.zero < lowest_integer(*port.codes) || port.zero > highest_integer(*port.codes)) {
      throw refusal(fmt::format("the zero point is one of the codes, from {} to {}", lowest_integer(*port.codes),
                                highest_integer(*port.codes)));
    }
  }
}

Samples samples_in(const Source& source, const Graph& graph) {
  const auto file = std::make_shared<SampleFile>(graph, contents_of(source), source.path);
  Samples samples{static_cast<std::size_t>(file->size()),
                  [file](std::size_t index) { return (*file)[static_cast<std::int64_t>(index)]; }};
  if (file->has_labels())
    samples.label = [file](std::size_t index) { return file->labels(static_cast<std::int64_t>(index)); };
  return samples;
}

/// The graph's inputs, with the sizes that the file has along their symbolic axes. Any number of items may stand for a
/// batch anyway.
Graph inputs_as_in(const Source& source, const Graph& graph, const ModelNotes& notes) {
  const std::vector<Shape> given = shapes_of_arrays(graph, contents_of(source), source.path);
  Graph inputs;
  for (const auto& [input, array] : ranges::views::zip(graph.inputs(), given)) {
    const Type type = graph.type(input.value);
    Shape shape = type.shape();
    const std::int64_t leading = std::ssize(array) - type.rank();
    for (int axis = leading == 0 ? 1 : 0; axis < type.rank() && (leading == 0 || leading == 1); ++axis) {
      if (is_symbolic(notes, input, axis)) shape[axis] = array[axis + leading];
    }
    inputs.add_input(input.name, type.with_shape(shape), input.state);
  }
  return inputs;
}

/// One file may calibrate a model at several sizes.
Samples fitted_samples_in(const Source& source, const Graph& graph, const ModelNotes& notes,
                          const Workspace& workspace) {
  if (notes.sizes.empty()) return samples_in(source, graph);
  const Graph as_given = inputs_as_in(source, graph, notes);
  const std::vector<Type> types = graph.input_types();
  Samples samples = samples_in(source, as_given);
  if (as_given.input_types() == types) return samples;
  workspace.note(fmt::format("the samples in {} are cut or repeated to the sizes that were chosen", source.path));
  return {samples.count, [types, at = samples.at](std::size_t index) {
            std::vector<Tensor> tensors = at(index);
            for (auto&& [tensor, type] : ranges::views::zip(tensors, types))
              tensor = cut_or_repeated(tensor, type.shape());
            return tensors;
          }};
}

/// What is wrong if the samples are placeholders, and not data; otherwise empty. A mask beside real data may be
/// constant.
std::string_view lack_of_variety(const Samples& samples, const Graph& graph) {
  const std::vector<Tensor> first = samples.at(0);
  bool is_flat = true;
  std::int64_t elements = 0;
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (graph.inputs()[i].state || first[i].size() == 0) continue;
    is_flat = is_flat && first[i].is_splat();
    elements = std::max(elements, first[i].size());
  }
  for (std::size_t i = 1; i < samples.count; ++i) {
    if (samples.at(i) != first) return "";
  }
  if (is_flat && elements > 1) return "it holds the same value throughout";
  return samples.count > 1 && elements > 0 ? "all its samples are equal" : "";
}

}  // namespace

CompileOptions pass_options_of(const Request& request) {
  check_quantizer_options(request);
  check_port_options(request.io);
  CompileOptions options{.optimize = request.optimize,
                         .quantize = request.quantize,
                         .per_tensor = request.per_tensor,
                         .measures_layers = request.accuracy || !request.reports.empty(),
                         .precision = request.precision,
                         .ports = request.io,
                         .early_cleanups = early_cleanups};
  options.may_use_host = !request.require_full_delegation;
  options.quantizer.method = request.ranges.value_or(options.quantizer.method);
  options.quantizer.progress = request.listener.progress;
  return options;
}

std::function<Samples()> calibration_of(const std::optional<Source>& source, const Workspace& workspace,
                                        const Loaded& model, const Graph& graph) {
  if (source) {
    Samples samples = fitted_samples_in(*source, graph, model.notes, workspace);
    if (const std::string_view lack = lack_of_variety(samples, graph); !lack.empty()) {
      workspace.warn(Diagnostic::warning(fmt::format("the calibration data in {} is constant: {}", source->path, lack),
                                         "scales that suit it may ruin real inputs, whatever the figure says"));
    }
    return [samples = std::move(samples)] { return samples; };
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

Samples validation_of(const std::optional<Source>& source, const Graph& graph) {
  return source ? samples_in(*source, graph) : Samples();
}

}  // namespace rewrite
