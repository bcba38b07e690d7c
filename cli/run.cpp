// `rewrite run`: evaluates a model or a program on this machine.
#include "driver/run.hpp"

#include "cli/requests.hpp"

namespace rewrite {
namespace {

constexpr std::int64_t kMostElementsShown = 64;

int run_main(const CommandLine& line, const Console& console) {
  RunRequest request{.program = load_request_of(line, console), .timed_runs = line.count("time-runs").value_or(0)};
  if (const std::optional<std::string> path = line.find("input")) request.input_file = {*path};
  const std::optional<std::string> output = line.find("output");
  if (output) check_output(*output, {".npz", ".npy"}, inputs_of(request));
  if (output && line.has("named")) check_output(*output, {".npz"}, {});
  const std::optional<std::string> state = line.find("state");
  if (state) {
    std::vector<std::string> others = inputs_of(request);
    if (output) others.push_back(*output);
    check_output(*state, {".npz"}, others);
    request.state = load_state(*state);
  }

  const RunResult result = run(request);
  for (const Lap& time : result.times)
    console.err(fmt::format("evaluate: {:.2f} ms, {:.2f} ms of CPU time\n", time.milliseconds, time.cpu_milliseconds));
  if (output && line.has("named")) {
    save_by_name(result, *output);
  } else if (output) {
    save(result.outputs, *output);
  } else {
    for (std::size_t i = 0; i < result.outputs.size(); ++i) {
      const bool is_named = line.has("named") || result.names[i] != fmt::format("output_{}", i);
      console.out((is_named ? result.names[i] + " = " : "") + print_constant(result.outputs[i], kMostElementsShown) +
                  "\n");
    }
  }
  if (state) save_state(result.state, *state);
  return 0;
}

}  // namespace

Verb run_verb() {
  return {"run",
          "MODEL|PROGRAM [--input X.npz] [-o Y.npz]",
          "Evaluates a model or a program on this machine.\n"
          "\nIf the input arrays have a further, leading axis, they are samples for consecutive calls. The calls\n"
          "keep their state, and each result gets that axis too.\n"
          "\nAn Ethos-U program runs in a simulator, and needs nothing but its file. With --artifacts, the graphs\n"
          "that `compile` kept are evaluated in place of the delegates. That is the only way to run a VGF\n"
          "program, or one that a payload command made.",
          1,
          1,
          {{"input,i", "X.npz", "an array for each input; the default is the model's example inputs"},
           {"output,o", "Y.npz", "where to write the results; the default is to print them"},
           {"named", nullptr, "write each result under the name of its output, and not as arr_0, arr_1 and so on"},
           kMethodOption,
           {"state", "S.npz", "start from the state in this file, if it exists, and leave the new state there"},
           kSizeOption,
           {"time-runs", "N", "evaluate N times, and print how long each takes"},
           kArtifactsOption,
           kDataOption,
           kOwnOpsOption,
           kRulesOption},
          run_main};
}

}  // namespace rewrite
