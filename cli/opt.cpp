// `rewrite opt`: applies rules to a model, and shows the result.
#include "cli/compile_options.hpp"
#include "cli/stopwatch.hpp"
#include "ir/support/file.hpp"
#include "ir/text/print.hpp"
#include "patterns/tracer.hpp"
#include "serialize/tosa/tosa.hpp"

namespace rewrite {
namespace {

int opt_main(const CommandLine& line, const Console& console) {
  const std::string& path = line.operands.front();
  const std::optional<std::string> output = line.find("output");
  const std::string extension = extension_of(output.value_or(".rir"));
  if (output && extension != ".rir" && extension != ".rwb" && extension != ".tosa")
    throw UsageError("the output must end in .rir, .rwb or .tosa");
  CompileOptions options = compile_options_of(line, console);
  const char* default_phase = line.has("target") ? "workaround" : options.quantize ? "quantize" : "canonicalize";
  options.last_phase =
      *parse_phase(line.choice("until", {kPhaseNames.begin(), kPhaseNames.end()}).value_or(default_phase));
  if (output) refuse_to_overwrite_inputs(*output, line);

  Workspace workspace(line, console);
  const TraceOptions tracing{line.has("trace"), line.has("stats"), line.count("stop-after"), line.find("matches"),
                             line.find("why")};
  Tracer tracer(workspace.library(), tracing, console.out);
  if (tracing.any()) options.watcher = &tracer;
  Stopwatch stopwatch(line, console);
  Loaded model = workspace.load(path);
  stopwatch.lap("parse");
  Graph graph = workspace.functional_graph(model, path);
  options.calibration = calibration_of(line, console, model, graph);
  const Compiled compiled = about_file(path, [&] {
    return compile(std::move(graph), workspace.library(), workspace.target(), workspace.host(), options);
  });
  stopwatch.lap("pass");

  tracer.finish();
  if (!output) {
    // A report would be lost above a large graph, so that is printed only if it is what was asked for.
    if (!tracing.any() || tracing.stop_after || line.has("until"))
      console.out(print_program(compiled.program, kForReading));
  } else if (const std::optional<std::vector<Bytes>> parts = in_own_format(*output, compiled.program)) {
    write_file(*output, *parts);
  } else {
    write_file(*output, {about_file(*output, [&] { return write_tosa(compiled.program.main); })});
  }
  stopwatch.lap("print");
  return 0;
}

}  // namespace

Verb opt_verb() {
  std::vector<Option> options = pipeline_options();
  options.push_back(
      {"output,o", "OUT", "a .rir or .rwb file, or .tosa for a graph of TOSA ops; the default is to print"});
  options.push_back(
      {"until", "PHASE", "stop after this phase; the default is `canonicalize`, or `workaround` with a target"});
  options.push_back({"trace", nullptr, "print each rewrite, with its rule's file and line"});
  options.push_back({"stats", nullptr, "print how often each rule fired"});
  options.push_back({"matches", "RULE|PHASE", "list where these rules match, without applying them"});
  options.push_back({"stop-after", "N", "make only the first N rewrites, to find the one that goes wrong"});
  options.push_back({"why", "RULE", "show where this rule came closest to firing, and what stopped it"});
  options.push_back(kTimingOption);
  return {"opt",
          "MODEL [--rules FILE]... [-o OUT] [OPTION]...",
          "Applies rules to a model; traces them; explains a miss.",
          1,
          1,
          std::move(options),
          opt_main};
}

}  // namespace rewrite
