#include "patterns/check/findings.hpp"

#include <algorithm>

#include "ir/support/words.hpp"
#include "ir/text/print.hpp"
#include "patterns/tools/test_inputs.hpp"

namespace rewrite::check {
namespace {

/// The graph with its inputs' contents, as a test of the rule.
std::string as_test(const Counterexample& found, const Subject& subject) {
  const Capabilities& target = subject.targets[found.sketch.target];
  std::vector<std::string> conditions(target.features.begin(), target.features.end());
  for (std::string& feature : conditions) feature = string_literal(feature);
  for (const auto& [name, value] : target.settings)
    conditions.push_back(string_literal(name) + " = " + to_string(value));
  return fmt::format("test {}{}:\n  given {}\n  expect unchanged", subject.rule->name.text(),
                     conditions.empty() ? "" : " with " + joined(conditions),
                     indented(print_graph(with_inputs(found.given, found.inputs), {.nested = true}), "  "));
}

bool lies_in_guard(Span span, const Rule& rule) {
  return std::any_of(rule.body.clauses.begin(), rule.body.clauses.end(), [&](const Clause& clause) {
    return clause.kind == Clause::Kind::If && clause.value.span.file == span.file &&
           clause.value.span.offset == span.offset;
  });
}

}  // namespace

Diagnostic finding(Span span, std::string message, std::string help, Severity severity) {
  Diagnostic found = Diagnostic::at(span, std::move(message));
  found.help = std::move(help);
  found.severity = severity;
  return found;
}

Diagnostic describe(const Counterexample& found, const Subject& subject) {
  Diagnostic described =
      finding(subject.rule->span(), fmt::format("`{}` {}", subject.rule->name.text(), found.fault),
              found.rewritten ? "add a guard or mend the replacement; if it only approximates, say so with `within`"
                              : "add a guard or mend the replacement");
  described.notes.push_back("this test shows it:\n" + as_test(found, subject));

  if (found.rewritten)
    described.notes.push_back("the rule gives\n" +
                              print_graph(*found.rewritten, {.most_elements = 16, .nested = true}));
  return described;
}

Diagnostic describe(const Cycle& cycle) {
  std::vector<std::string_view> names;
  std::vector<std::string> notes;
  for (const Rule* rule : cycle.rules) {
    if (std::find(names.begin(), names.end(), rule->name.text()) != names.end()) continue;
    names.push_back(rule->name.text());
    if (names.size() > 1) notes.push_back(fmt::format("`{}` is at {}", names.back(), rule->span().place()));
  }
  std::string listed;
  for (const std::string_view name : names)
    listed += fmt::format("{}`{}`", listed.empty() ? "" : name == names.back() ? " and " : ", ", name);
  Diagnostic described =
      finding(cycle.rules.front()->span(), listed + (names.size() == 1 ? " feeds itself" : " feed each other"),
              "add a guard, so that no rule matches what it or another has just made");
  described.notes = std::move(notes);
  described.notes.push_back("rewriting never ends on\n" +
                            print_graph(rebuilt(cycle.start).graph, {.most_elements = 16, .nested = true}));
  return described;
}

Diagnostic describe_rare_firing(const Search& found, const Subject& subject) {
  const Rule& rule = *subject.rule;
  const std::string_view name = rule.name.text();
  const std::string help = "give it an `example` on which it fires, or loosen its guards";
  if (!found.fired.empty()) {
    return finding(rule.span(),
                   fmt::format("`{}` fires too rarely to be checked: on {} of {} instances", name, found.fired.size(),
                               found.generated),
                   "give it more examples that differ from each other, or loosen its guards");
  }
  if (found.closest && lies_in_guard(found.closest->span, rule)) {
    Diagnostic described = finding(found.closest->span, fmt::format("this guard of `{}` never holds", name), help);
    described.notes.push_back(
        fmt::format("of {} instances, the closest missed because {}", found.generated, found.closest->text));
    return described;
  }
  Diagnostic described = finding(rule.span(), fmt::format("`{}` never fires on `{}`", name, rule.root->name), help);
  if (found.closest)
    described.notes.push_back(
        fmt::format("the closest miss is at {}: {}", found.closest->span.place(), found.closest->text));
  return described;
}

}  // namespace rewrite::check
