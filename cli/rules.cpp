// `rewrite rules`: lists and searches rules, and shows one.
#include "cli/command_line.hpp"
#include "driver/workspace.hpp"
#include "ir/support/words.hpp"
#include "patterns/tools/rule_pages.hpp"

namespace rewrite {
namespace {

int rules_main(const CommandLine& line, const Console& console) {
  const RuleQuery query{
      .text = joined(line.operands, " "),
      .kind = line.choice("kind", {"rule", "op", "function", "pattern", "analysis", "feature", "setting"}),
      .op = line.find("op"),
      .phase = parse_phase(line.choice("phase", {kPhaseNames.begin(), kPhaseNames.end()}).value_or(""))};
  Workspace workspace(line.all("rules"), std::nullopt, {});
  console.out(printable(describe_rules(workspace.library(), query)));
  return 0;
}

}  // namespace

Verb rules_verb() {
  return {"rules",
          "[WORD]...",
          "Lists rules in the order in which they are tried; searches names and docs; shows one by its name.",
          0,
          kAnyNumber,
          {{"op", "OP", "only the rules that can replace this op"},
           {"phase", "PHASE", "only the rules of this phase"},
           {"kind", "rule|op|function|pattern|analysis|feature|setting", "only names of this kind"},
           kRulesOption},
          rules_main};
}

}  // namespace rewrite
