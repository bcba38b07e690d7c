// `rewrite run`: evaluates a model or a program on this machine.
#include <chrono>
#include <ctime>

#include "cli/workspace.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/support/os/file.hpp"
#include "ir/text/print.hpp"
#include "serialize/npy/bind.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kMostElementsShown = 64;

std::vector<Tensor> inputs_for(const Loaded& loaded, const CommandLine& line, const Console& console) {
  const Graph& graph = loaded.program.main;
  if (const std::optional<std::string> path = line.find("input")) return bind_inputs(graph, read_file(*path), *path);
  if (loaded.samples) {
    std::vector<Tensor> samples = loaded.samples();
    console.err(
        Diagnostic::warning("running on the model's example inputs", "give others with --input X.npz").render());
    return samples;
  }
  std::vector<Tensor> inputs;
  for (const Input& input : graph.inputs()) {
    if (!input.state)
      throw error("input `{}` has no value", input.name)
          .in(line.operands.front())
          .with_help("give the inputs with --input X.npz");
    inputs.push_back(input.state);
  }
  return inputs;
}

/// The first run also pays for mapping the weights and growing the heap, so each is timed by itself.
std::vector<Tensor> evaluate_timed(const Program& program, const std::vector<Tensor>& inputs, std::int64_t runs,
                                   const Console& console) {
  std::vector<Tensor> results;
  for (std::int64_t i = 0; i < runs; ++i) {
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t cpu_start = std::clock();
    results = evaluate(program, inputs);
    const double cpu_ms = 1000.0 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    console.err(fmt::format("evaluate: {:.2f} ms, {:.2f} ms of CPU time\n", time.count(), cpu_ms));
  }
  return results;
}

int run_main(const CommandLine& line, const Console& console) {
  const std::string& path = line.operands.front();
  const std::optional<std::string> output = line.find("output");
  if (output && extension_of(*output) != ".npz" && extension_of(*output) != ".npy")
    throw UsageError("the output must end in .npz or .npy");
  if (output) refuse_to_overwrite_inputs(*output, line);
  const std::int64_t timed_runs = line.count("time-runs").value_or(0);
  Workspace workspace(line, console);
  Loaded loaded = workspace.load(path, line.find("artifacts"));
  if (!loaded.opaque_delegates.empty()) {
    throw Error(loaded.opaque_delegates.front())
        .in(path)
        .with_help("compile with --artifacts DIR, and give that option here too");
  }
  if (line.has("artifacts"))
    console.err("note: this simulates the delegates from their TOSA graphs; the vendor's code is not run\n");
  if (loaded.program.delegates.empty()) loaded.program.main = workspace.functional_graph(loaded, path);

  const std::vector<Tensor> inputs = inputs_for(loaded, line, console);
  const std::vector<Tensor> results = about_file(path, [&] {
    verify_interfaces(loaded.program);
    return timed_runs > 0 ? evaluate_timed(loaded.program, inputs, timed_runs, console)
                          : evaluate(loaded.program, inputs);
  });
  std::vector<NamedTensor> returned;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!loaded.program.main.outputs()[i].updates)
      returned.push_back({fmt::format("arr_{}", returned.size()), results[i]});
  }
  if (!output) {
    for (const NamedTensor& each : returned) console.out(print_constant(each.tensor, kMostElementsShown) + "\n");
  } else if (extension_of(*output) == ".npz") {
    write_file(*output, {write_npz(returned)});
  } else if (returned.size() == 1) {
    write_file(*output, {write_npy(returned.front().tensor)});
  } else {
    throw error("an .npy file holds one array, but there are {} results", returned.size())
        .in(*output)
        .with_help("write an .npz");
  }
  return 0;
}

}  // namespace

Verb run_verb() {
  return {"run",
          "MODEL|PROGRAM [--input X.npz] [-o Y.npz]",
          "Evaluates a model or a program on this machine.",
          1,
          1,
          {{"input,i", "X.npz", "an array for each input; the default is the model's example inputs"},
           {"output,o", "Y.npz", "where to write the results; the default is to print them"},
           {"time-runs", "N", "evaluate N times, and print how long each takes"},
           kArtifactsOption,
           kOwnOpsOption,
           kRulesOption},
          run_main};
}

}  // namespace rewrite
