// `rewrite compile`: from a model to a program for a target.
#include <algorithm>
#include <charconv>

#include "backends/table.hpp"
#include "cli/requests.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

std::optional<std::int64_t> size_option(const CommandLine& line, std::string_view option) {
  const std::optional<std::string> text = line.find(option);
  if (!text) return std::nullopt;
  double number = 0;
  const auto [end, problem] =
      std::from_chars(text->data(), text->data() + text->size(), number, std::chars_format::fixed);
  const std::string unit = lower_case(end);
  double factor = 1;
  for (const std::string_view prefix : {"", "k", "m", "g"}) {
    const bool matches =
        unit == prefix || unit == fmt::format("{}b", prefix) || (factor > 1 && unit == fmt::format("{}ib", prefix));
    if (problem == std::errc() && matches && number >= 0 && number * factor < 0x1p60)
      return static_cast<std::int64_t>(number * factor);
    factor *= 1024;
  }
  throw UsageError(fmt::format("--{} takes a size such as 640K or 2M, not `{}`", option, *text));
}

BackendOptions backend_options_of(const CommandLine& line) {
  BackendOptions options;
  for (const Backend* backend : all_backends()) {
    for (const BackendOption& option : backend->about.options) {
      if (line.has(option.name)) options.values[option.name] = line.all(option.name);
    }
  }
  constexpr std::int64_t kLongestWait = 1'000'000;
  if (const std::optional<std::int64_t> seconds = line.count("vendor-timeout"))
    options.time_limit = std::chrono::seconds(std::min(*seconds, kLongestWait));
  return options;
}

Result compile_or_report(const Request& request, const Console& console) try {
  return compile(request);
} catch (const FailedCompile& failure) {
  try {
    write_files(failure.reports());
  } catch (const Error& unwritten) {
    console.err(unwritten.what());
  }
  throw;
}

int compile_main(const CommandLine& line, const Console& console) {
  Request request = pipeline_request_of(line, console);
  request.output = line.required("output");
  request.target = line.required("target");
  request.accuracy = line.has("accuracy");
  request.require_full_delegation = line.has("require-full-delegation");
  request.verify = !line.has("no-verify");
  request.budget = {size_option(line, "sram"), size_option(line, "flash")};
  request.backend = backend_options_of(line);
  request.header = line.find("header");
  request.reports = line.all("report");
  request.artifacts = line.find("artifacts");

  const Result result = compile_or_report(request, console);
  save(result);
  console.out(result.summary);
  if (console.leave) console.leave(0);
  return 0;
}

}  // namespace

Verb compile_verb() {
  std::vector<Option> options = pipeline_options();
  options.push_back(
      {"output,o", "OUT", "a .pte, .c, .tflite, .rwb or .rir file; or .tosa or .vgf, if the model is one delegate"});
  options.push_back(
      {"report", "FILE", "write the figures of each module, as .json or as an .html page; may be repeated", true});
  options.push_back({"artifacts", "DIR",
                     "keep each delegate's graph there as delegate_N.tosa or .rwb, with what the vendor's compiler "
                     "made of it; those of further methods go in DIR/METHOD"});
  options.push_back({"accuracy", nullptr, "list the layers whose quantization does most damage"});
  options.push_back({"require-full-delegation", nullptr, "fail if any of the model's work stays on the host"});
  options.push_back({"no-verify", nullptr, "don't execute each command stream to check it against its graph"});
  options.push_back({"sram", "SIZE", "the RAM for the whole program, as 640K"});
  options.push_back({"flash", "SIZE", "the room for the program, as 2M"});
  options.push_back({"header", "FILE.h",
                     "also write the program as a C header, with its sizes and a test vector, which is the first "
                     "calibration sample or else the export's example"});
  for (const Backend* backend : all_backends()) {
    for (const BackendOption& option : backend->about.options)
      options.push_back({option.name, option.value_name, option.help, option.repeats});
  }
  options.push_back({"vendor-timeout", "SECONDS",
                     "how long a vendor's program may take for one delegate; the default is 30 minutes"});
  return {"compile",
          "MODEL|METHOD=MODEL... --target T -o OUT [OPTION]...",
          "Compiles a model (.pt2, .tflite, .onnx, .rir or .rwb) for a target, or several into one program.\n"
          "\nA delegate is a part of the model that the accelerator runs in one call, and the host is the\n"
          "processor that runs the rest. A .tosa or .vgf file takes and returns what its one delegate does. A\n"
          "SIZE is in bytes, or has K, M or G, in powers of 1,024.\n"
          "\n-O2 also folds `zeros` and its kin before partitioning, quantizes arithmetic that mixes integers and\n"
          "floats, widens bool where a chip has none, passes over soft limits, and has the vendor's compiler\n"
          "try several equivalent graphs.",
          1,
          kAnyNumber,
          std::move(options),
          compile_main};
}

}  // namespace rewrite
