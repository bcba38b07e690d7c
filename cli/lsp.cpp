// `rewrite lsp`: serves an editor.
#include "cli/command_line.hpp"
#include "driver/lsp/server.hpp"

namespace rewrite {
namespace {

int lsp_main(const CommandLine& line, const Console& console) {
  return serve_editor({console.in, console.out, line.all("rules")}) ? 0 : 1;
}

}  // namespace

Verb lsp_verb() {
  return {"lsp",
          "[--rules FILE]...",
          "Is a language server for pattern files and descriptors, on standard input and output.\n"
          "\nIt loads each file by itself, and runs no test. The definition of a shipped name opens a copy of its\n"
          "file in ~/.cache/rewrite, or under $XDG_CACHE_HOME, and changing that copy changes no compile. In a\n"
          "checkout of this project, the checkout's own files take the place of the shipped ones.",
          0,
          0,
          {kRulesOption, {"stdio", nullptr, "has no effect; some editors add it"}},
          lsp_main};
}

}  // namespace rewrite
