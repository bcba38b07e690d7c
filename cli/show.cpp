// `rewrite show`: prints or draws any graph that we read or write.
#include "cli/requests.hpp"
#include "ir/support/words.hpp"
#include "serialize/dot/dot.hpp"

namespace rewrite {
namespace {

int show_main(const CommandLine& line, const Console& console) {
  const std::optional<std::string> output = line.find("output");
  const LoadRequest request = load_request_of(line, console);
  if (output) check_output(*output, {".dot", ".gv"}, inputs_of(request));

  const LoadResult loaded = load(request);
  if (output) {
    save(*loaded.program, *output);
  } else if (line.has("dot")) {
    console.out(write_dot(*loaded.program));
  } else {
    PrintOptions options = kForReading;
    options.origins = line.has("origins");
    console.out(print_program(*loaded.program, options));
    // As comments, so that the whole is still a `.rir` file.
    for (const std::string& listing : loaded.listings)
      console.out("\n// " + indented(printable(listing.substr(0, listing.find_last_not_of('\n') + 1)), "// ") + "\n");
  }
  if (!loaded.methods.empty() && request.method.empty())
    console.err(
        fmt::format("note: its methods are {}; --method NAME shows another\n", printable(joined(loaded.methods))));
  for (const std::string& missing : loaded.opaque_delegates)
    console.err(fmt::format("note: {}; --artifacts DIR shows the graph that was kept\n", printable(missing)));
  return 0;
}

}  // namespace

Verb show_verb() {
  return {"show",
          "FILE [--dot | -o GRAPH.dot]",
          "Prints a .pt2, .tflite, .onnx, .rir, .rwb, .tosa or .pte file, or draws it.",
          1,
          1,
          {{"origins", nullptr, "say which op, module and source line each node comes from"},
           {"dot", nullptr, "print Graphviz text, with each delegate in a colour"},
           {"output,o", "GRAPH.dot", "write that to a file"},
           kMethodOption,
           kSizeOption,
           kArtifactsOption,
           kDataOption,
           kOwnOpsOption,
           kRulesOption},
          show_main};
}

}  // namespace rewrite
