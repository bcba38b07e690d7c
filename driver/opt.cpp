#include "driver/opt.hpp"

#include "driver/pass_options.hpp"
#include "passes/export.hpp"
#include "serialize/pt2/pt2.hpp"

namespace rewrite {
namespace {

Bytes exported(Program& program, const Loaded& model, const Library& library, Watcher* watcher) {
  if (!program.delegates.empty()) {
    throw error("a .pt2 can't hold the target's delegates")
        .with_help("stop before they are made, with `--until prepare`, or leave out --target");
  }
  lower_for_pytorch(program.main, library, watcher);
  return write_pt2(program.main, model.source.get());
}

}  // namespace

OptResult opt(const OptRequest& request) {
  const Request& passes = request.passes;
  const std::optional<std::string> target = passes.target.empty() ? std::nullopt : std::optional(passes.target);
  CompileOptions options = pass_options_of(passes);
  options.last_phase = request.until.value_or(target            ? Phase::Workaround
                                              : passes.quantize ? Phase::Quantize
                                                                : Phase::Canonicalize);
  const auto workspace = std::make_shared<Workspace>(passes.rules, target, passes.listener);
  Tracer tracer(workspace->library(), request.tracing, request.trace);
  if (request.tracing.any()) options.watcher = &tracer;
  CustomOpKeeper keeper(options.watcher);
  if (request.exports && CustomOpKeeper::is_needed_for(workspace->library())) options.watcher = &keeper;

  OptResult result;
  Stopwatch stopwatch;
  Loaded model = workspace->load(passes.model);
  result.reading = stopwatch.lap();
  Graph graph = workspace->functional_graph(model, passes.model.path);
  options.calibration = calibration_of(passes, *workspace, model, graph);
  options.validation = validation_of(passes, graph);
  Compiled compiled = about_file(passes.model.path, [&] {
    return compile(std::move(graph), workspace->library(), workspace->target(), workspace->host(), options);
  });
  if (request.exports) {
    result.exported = about_file(
        passes.model.path, [&] { return exported(compiled.program, model, workspace->library(), options.watcher); });
  }
  result.rewriting = stopwatch.lap();
  tracer.finish();
  result.program = keeping_alive(workspace, std::move(compiled.program));
  return result;
}

}  // namespace rewrite
