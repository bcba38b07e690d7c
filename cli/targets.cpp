// `rewrite targets`: lists the targets, describes one, or compares two.
#include "cli/command_line.hpp"
#include "driver/target_pages.hpp"
#include "driver/workspace.hpp"

namespace rewrite {
namespace {

std::string page_for(const CommandLine& line, Workspace& workspace) {
  std::vector<Target> targets;
  targets.reserve(line.operands.size());
  for (const std::string& name : line.operands) targets.push_back(workspace.find_target(name));
  Library& library = workspace.library();
  if (line.has("ops")) return list_ops(library.ops());
  if (targets.empty()) return list_targets(workspace.catalog());
  if (line.has("table")) return support_table(library, targets, workspace.host());
  if (targets.size() > 2) throw UsageError("only --table takes more than two targets");
  return targets.size() == 1 ? describe_target(library, targets[0], workspace.host())
                             : compare_targets(library, targets[0], targets[1], workspace.host());
}

int targets_main(const CommandLine& line, const Console& console) {
  Workspace workspace(line.all("rules"), std::nullopt, {});
  console.out(printable(page_for(line, workspace)));
  return 0;
}

}  // namespace

Verb targets_verb() {
  return {
      "targets",
      "[T [T2]]",
      "Lists the targets; says what one supports; says how two differ.",
      0,
      kAnyNumber,
      {{"ops", nullptr, "list every op that rules can name, with its signature"},
       {"table", nullptr, "print Markdown tables of the PyTorch, TFLite and ONNX ops that each of the targets runs"},
       kRulesOption},
      targets_main};
}

}  // namespace rewrite
