#include "driver/opt.hpp"

#include "driver/pass_options.hpp"

namespace rewrite {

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

  OptResult result;
  Stopwatch stopwatch;
  Loaded model = workspace->load(passes.model);
  result.reading = stopwatch.lap();
  Graph graph = workspace->functional_graph(model, passes.model.path);
  options.calibration = calibration_of(passes, *workspace, model, graph);
  Compiled compiled = about_file(passes.model.path, [&] {
    return compile(std::move(graph), workspace->library(), workspace->target(), workspace->host(), options);
  });
  result.rewriting = stopwatch.lap();
  tracer.finish();
  result.program = keeping_alive(workspace, std::move(compiled.program));
  return result;
}

}  // namespace rewrite
