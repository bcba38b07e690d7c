#include "driver/opt.hpp"

#include <algorithm>

#include "driver/methods.hpp"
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
  if (!passes.host.empty()) workspace->use_host(passes.host);
  Tracer tracer(workspace->library(), request.tracing, request.trace);
  if (request.tracing.any()) options.watcher = &tracer;
  CustomOpKeeper keeper(options.watcher);
  if (request.exports && CustomOpKeeper::is_needed_for(workspace->library())) options.watcher = &keeper;

  OptResult result;
  Stopwatch stopwatch;
  std::vector<Method> methods = load_methods(passes, *workspace);
  result.reading = stopwatch.lap();
  if (methods.size() > 1) {
    if (!passes.methods.empty() ||
        std::ranges::any_of(passes.sizes, [](const auto& size) { return size.second.size() > 1; }))
      throw UsageError("`opt` takes one model, at one size");
    workspace->note(fmt::format("this is `{}`, the first of {} methods", methods.front().name, methods.size()));
    methods.resize(1);
  }
  options = options_for_each(methods, passes, options, *workspace).front();
  options.sample = {};
  Method& method = methods.front();
  Compiled compiled = about_file(method.path, [&] {
    return compile(std::move(method.graph), workspace->library(), workspace->target(), workspace->host(), options);
  });
  if (request.exports) {
    result.exported = about_file(
        method.path, [&] { return exported(compiled.program, method.model, workspace->library(), options.watcher); });
  }
  result.rewriting = stopwatch.lap();
  tracer.finish();
  result.program = keeping_alive(workspace, std::move(compiled.program));
  return result;
}

}  // namespace rewrite
