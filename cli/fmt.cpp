// `rewrite fmt`: formats pattern files and descriptors.
#include "cli/command_line.hpp"
#include "driver/format_files.hpp"

namespace rewrite {
namespace {

int fmt_main(const CommandLine& line, const Console& console) {
  const FormatResult result = format_files({.paths = line.operands,
                                            .writes = !line.has("check"),
                                            .upgrades = line.has("upgrade"),
                                            .rules = line.all("rules")});
  for (const Diagnostic& failure : result.failures) console.err(failure.render());
  for (const std::string& path : result.changed) console.out(printable(path) + "\n");
  return result.failures.empty() && (result.changed.empty() || !line.has("check")) ? 0 : 1;
}

}  // namespace

Verb fmt_verb() {
  return {"fmt",
          "FILE|FOLDER...",
          "Formats pattern files and descriptors in place, and names those that changed.\n"
          "\nA folder stands for the .rules and .target files under it, apart from hidden ones. Your line breaks\n"
          "stay, but each `let` starts a line, and code that passes 120 columns is broken. A file with a syntax\n"
          "error is reported and left alone. If the upgrade of any file fails, none is changed.",
          1,
          kAnyNumber,
          {{"check", nullptr, "change nothing, and exit with 1 if a file would change"},
           {"upgrade", nullptr, "also convert files of version 1 to version 2"},
           {"rules", "FILE", "with --upgrade, a pattern file that they need and don't import; may be repeated", true}},
          fmt_main};
}

}  // namespace rewrite
