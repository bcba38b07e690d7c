// `rewrite opt`: applies rules to a model, and shows the result.
#include "driver/opt.hpp"

#include "cli/requests.hpp"

namespace rewrite {
namespace {

int opt_main(const CommandLine& line, const Console& console) {
  OptRequest request{.passes = pipeline_request_of(line, console),
                     .tracing = {line.has("trace"), line.has("stats"), line.count("stop-after"), line.find("matches"),
                                 line.find("why")},
                     .trace = console.out};
  if (const std::optional<std::string> phase =
          line.choice("until", {kPhaseNames.begin(), std::ranges::find(kPhaseNames, "export")}))
    request.until = parse_phase(*phase);
  const std::optional<std::string> output = line.find("output");
  if (output) check_output(*output, {".rir", ".rwb", ".tosa", ".pt2"}, inputs_of(request.passes));
  request.exports = output && extension_of(*output) == ".pt2";

  const OptResult result = opt(request);
  Stopwatch stopwatch;
  if (request.exports) {
    write_file(*output, {result.exported});
  } else if (output) {
    save(*result.program, *output);
  } else if (!request.tracing.any() || request.tracing.stop_after || request.until) {
    // A report would be lost above a large graph, so that is printed only if it is what was asked for.
    console.out(print_program(*result.program, kForReading));
  }
  if (line.has("timing")) {
    console.err(fmt::format("parse: {:.1f} ms\npass: {:.1f} ms\nprint: {:.1f} ms\n", result.reading.milliseconds,
                            result.rewriting.milliseconds, stopwatch.lap().milliseconds));
  }
  return 0;
}

}  // namespace

Verb opt_verb() {
  std::vector<Option> options = pipeline_options();
  options.push_back(
      {"output,o", "OUT",
       "a .rir or .rwb file, .pt2 for PyTorch, or .tosa for a graph of TOSA ops; the default is to print"});
  options.push_back(
      {"until", "PHASE", "stop after this phase; the default is `canonicalize`, or `workaround` with a target"});
  options.push_back({"trace", nullptr, "print each rewrite, with its rule's file and line"});
  options.push_back({"stats", nullptr, "print how often each rule fired"});
  options.push_back({"matches", "RULE|PHASE", "list where these rules match, without applying them"});
  options.push_back({"stop-after", "N", "make only the first N rewrites, to find the one that goes wrong"});
  options.push_back({"why", "RULE", "show where this rule came closest to firing, and what stopped it"});
  options.push_back({"timing", nullptr, "print how long each step takes, on standard error"});
  return {"opt",
          "MODEL [--rules FILE]... [-o OUT] [OPTION]...",
          "Applies rules to a model; traces them; explains a miss.\n"
          "\nA .pt2 holds no delegates, so with --target it needs `--until prepare` or an earlier phase. `--until\n"
          "cleanup` includes `arrange`, `turn` and `polish`. The quantizer has no vendor's estimate of cycles\n"
          "here, so it may choose otherwise than in `compile`.",
          1,
          1,
          std::move(options),
          opt_main};
}

}  // namespace rewrite
