#include "driver/run.hpp"

#include <range/v3/view/zip.hpp>

#include "driver/workspace.hpp"
#include "serialize/npy/bind.hpp"

namespace rewrite {
namespace {

/// A tensor for each of the graph's inputs, state included.
std::vector<Tensor> arguments_for(const Loaded& loaded, const RunRequest& request, const Workspace& workspace) {
  const Graph& graph = loaded.program.main;
  const std::string& path = request.program.file.path;
  if (request.inputs.empty() && request.input_file)
    return bind_inputs(graph, contents_of(*request.input_file), request.input_file->path);
  if (request.inputs.empty() && loaded.samples) {
    std::vector<Tensor> samples = loaded.samples();
    workspace.warn(Diagnostic::warning("running on the model's example inputs", "give others with --input X.npz"));
    return samples;
  }
  std::vector<Tensor> arguments;
  auto given = request.inputs.begin();
  for (const Input& input : graph.inputs()) {
    if (!input.state && given == request.inputs.end())
      throw error("input `{}` has no value", input.name).in(path).with_help("give the inputs with --input X.npz");
    arguments.push_back(input.state ? input.state : *given++);
  }
  if (given != request.inputs.end())
    throw error("it takes {} inputs, but is given {}", given - request.inputs.begin(), request.inputs.size()).in(path);
  return arguments;
}

/// A delegate whose payload can't be executed is evaluated from its graph.
std::vector<Executor> executors_for(const Loaded& loaded) {
  std::vector<Executor> executors = loaded.executors;
  executors.resize(loaded.program.delegates.size());
  for (auto&& [executor, delegate] : ranges::views::zip(executors, loaded.program.delegates)) {
    if (!executor) executor = executor_of(delegate.graph);
  }
  return executors;
}

}  // namespace

RunResult run(const RunRequest& request) {
  const LoadRequest& file = request.program;
  const std::string& path = file.file.path;
  Workspace workspace(file.rules, file.target, file.listener);
  Loaded loaded = workspace.load(file.file, file.artifacts);
  if (!loaded.opaque_delegates.empty())
    throw Error(loaded.opaque_delegates.front())
        .in(path)
        .with_help("compile with --artifacts DIR, and give that option here too");
  if (file.artifacts) workspace.note("this simulates the delegates from their graphs; the vendor's code is not run");
  if (loaded.program.delegates.empty()) loaded.program.main = workspace.functional_graph(loaded, path);

  const Graph& main = loaded.program.main;
  const std::vector<Tensor> arguments = arguments_for(loaded, request, workspace);
  const std::vector<Executor> executors = executors_for(loaded);
  RunResult result;
  std::vector<Tensor> results;
  about_file(path, [&] {
    verify_interfaces(loaded.program);
    Stopwatch stopwatch;
    do {
      results = evaluate_calling(main, arguments, executors);
      if (request.timed_runs > 0) result.times.push_back(stopwatch.lap());
    } while (std::ssize(result.times) < request.timed_runs);
  });
  for (const auto& [output, tensor] : ranges::views::zip(main.outputs(), results)) {
    if (!output.updates) result.outputs.push_back(tensor);
  }
  return result;
}

std::vector<std::string> inputs_of(const RunRequest& request) {
  std::vector<std::string> paths = inputs_of(request.program);
  if (request.input_file && !request.input_file->contents) paths.push_back(request.input_file->path);
  return paths;
}

}  // namespace rewrite
