// `rewrite compile`: from a model to a program for a target.
#include "cli/board.hpp"
#include "cli/compile_options.hpp"
#include "cli/payloads.hpp"
#include "cli/precision.hpp"
#include "cli/report.hpp"
#include "cli/summary.hpp"
#include "ir/support/os/file.hpp"
#include "patterns/tools/test_inputs.hpp"

namespace rewrite {
namespace {

void check_output_format(const std::string& extension, const Target& target) {
  if (extension == ".pte" || extension == ".rwb" || extension == ".rir") return;
  if (extension != ".tosa" && extension != ".vgf")
    throw UsageError("the output must end in .pte, .rwb, .rir, .tosa or .vgf");
  if (extension == ".tosa" ? target.vocabulary != TargetVocabulary::Tosa : target.payload != Payload::Vgf) {
    throw UsageError(fmt::format("{} makes no {} file", target.name, extension));
  }
}

const Delegate& only_delegate(const Compiled& compiled, const std::string& output) {
  const std::vector<Delegate>& delegates = compiled.program.delegates;
  if (delegates.size() != 1 || !compiled.host_ops.empty()) {
    throw error("this format holds one delegate and nothing else, but the model makes {} and leaves {} ops on the host",
                delegates.size(), compiled.host_ops.size())
        .in(output)
        .with_help("write a .pte, whose summary says why; --artifacts keeps the graph of each delegate");
  }
  const Graph& model = compiled.program.main;
  const Graph& delegate = delegates.front().graph;
  const bool has_state = compiled.ports.outputs.size() != model.outputs().size();
  if (has_state || delegate.inputs().size() != model.inputs().size() ||
      delegate.outputs().size() != model.outputs().size()) {
    throw error("this format can't hold state, an unused input, or an output that is an input or is returned twice")
        .in(output)
        .with_help("write a .pte");
  }
  return delegates.front();
}

void require_full_delegation(const Compiled& compiled, const Target& target, const std::string& path) {
  if (target.vocabulary == TargetVocabulary::Host)
    throw UsageError("--require-full-delegation needs a target with an accelerator");
  if (compiled.host_ops.empty()) return;
  std::string reasons = describe_host_ops(compiled);
  reasons.pop_back();
  throw error("not all of the model runs on {}", target.name).in(path).with_note("left on the host:\n" + reasons);
}

/// Real data if there is any, since that is what the scales suit.
std::vector<Tensor> test_vector_for(const CommandLine& line, const Loaded& model, const Graph& graph,
                                    const CompileOptions& options) {
  if (line.has("calibration")) return options.calibration().at(0);
  if (model.samples) return model.samples();
  return test_inputs(graph, 0);
}

int compile_main(const CommandLine& line, const Console& console) {
  const std::string& path = line.operands.front();
  const std::string output = line.required("output");
  const std::string extension = extension_of(output);
  (void)line.required("target");
  CompileOptions options = compile_options_of(line, console);
  const Budget budget = Budget::of(line);
  const std::optional<std::string> header = line.find("header");
  for (const char* option : {"sram", "flash", "header"}) {
    if (line.has(option) && extension != ".pte")
      throw UsageError(fmt::format("--{} needs a .pte as the output", option));
  }
  if (header && extension_of(*header) != ".h" && extension_of(*header) != ".hpp")
    throw UsageError("the header must end in .h or .hpp");
  refuse_to_overwrite_inputs(output, line);
  const std::optional<std::string> report_path = report_path_of(line);
  options.measures_layers |= report_path.has_value();
  Workspace workspace(line, console);
  const Target& target = workspace.target();
  check_output_format(extension, target);
  PayloadMaker payloads(target, line);

  Loaded model = workspace.load(path);
  Graph graph = workspace.functional_graph(model, path);
  options.calibration = calibration_of(line, console, model, graph);
  options.build_payload = [&](Delegate& delegate) { return payloads.build(delegate); };
  // A faster form may need more memory, so a budget must have the others to fall back on.
  if (options.optimize || budget.ram_bytes || budget.flash_bytes)
    options.choose_form = [&](Delegate& delegate, const FormMaker& make) { payloads.choose_form(delegate, make); };
  const std::vector<Tensor> test_vector = header ? test_vector_for(line, model, graph, options) : std::vector<Tensor>();
  const Graph source = options.precision.min_snr_db ? graph : Graph();
  Compiled compiled = about_file(
      path, [&] { return compile(std::move(graph), workspace.library(), target, workspace.host(), options); });
  const std::string accuracy = describe_accuracy(compiled, options, payloads, [&](const CompileOptions& other) {
    return compile(source, workspace.library(), target, workspace.host(), other);
  });

  if (line.has("require-full-delegation")) require_full_delegation(compiled, target, path);

  std::optional<Footprint> footprint;
  std::vector<Bytes> parts;
  std::string header_text;
  if (extension == ".pte") {
    const Image image =
        about_file(path, [&] { return make_image(compiled, payloads, workspace.host().kernels, budget); });
    if (header) header_text = about_file(path, [&] { return make_header(*header, compiled, image, test_vector); });
    footprint = image.footprint;
    parts = image.parts;
  } else if (extension == ".tosa" || extension == ".vgf") {
    const BuiltPayload& built = payloads.of(only_delegate(compiled, output));
    parts = {extension == ".tosa" ? built.graph : built.payload};
  }
  const Outcome outcome{compiled, target, workspace.host(), payloads, footprint};
  const Report report = make_report(outcome, path, output);
  std::vector<OutputFile> files;
  if (const std::optional<std::string> folder = line.find("artifacts"))
    files = payloads.artifacts(compiled.program, *folder);
  if (header) files.push_back({*header, {Bytes(std::move(header_text))}});
  if (report_path) files.push_back({*report_path, {Bytes(render_report(*report_path, report, outcome))}});
  files.push_back({output, in_own_format(output, compiled.program).value_or(parts)});
  for (const OutputFile& file : files) refuse_to_overwrite_inputs(file.path, line);
  write_files(files);

  for (const Diagnostic& warning : compiled.warnings) console.err(warning.render());
  console.out(summarize(report));
  console.out(accuracy);
  if (console.leave) console.leave(0);
  return 0;
}

}  // namespace

Verb compile_verb() {
  std::vector<Option> options = pipeline_options();
  options.push_back({"output,o", "OUT", "a .pte, .rwb or .rir file; or .tosa or .vgf, if the model is one delegate"});
  options.push_back({"report", "FILE", "write the figures of each module, as .json or as an .html page"});
  options.push_back(
      {"artifacts", "DIR", "keep each delegate's graph there, and what the vendor's compiler made of it"});
  options.push_back({"accuracy", nullptr, "list the layers whose quantization does most damage"});
  for (const Option& option : board_options()) options.push_back(option);
  for (const Option& option : vendor_options()) options.push_back(option);
  return {"compile",
          "MODEL --target T -o OUT [OPTION]...",
          "Compiles a model (.pt2, .rir or .rwb) for a target.",
          1,
          1,
          std::move(options),
          compile_main};
}

}  // namespace rewrite
