#include "patterns/check/findings.hpp"

#include <algorithm>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/op_table.hpp"
#include "ir/support/words.hpp"
#include "ir/text/print.hpp"
#include "patterns/tools/test_inputs.hpp"

namespace rewrite::check {
namespace {

/// A test allows floats an absolute error. Where that would hide the fault, it also returns the result magnified.
Graph with_fault_visible(const Counterexample& found, Tolerance tolerance) {
  Graph graph = with_inputs(found.given, found.inputs);
  if (!found.rewritten || !found.fault.starts_with("changes")) return graph;
  const std::vector<Tensor> wanted = evaluate(found.given, found.inputs);
  const std::vector<Tensor> got = evaluate(*found.rewritten, found.inputs);
  for (const double factor : {1.0, 1e2, 1e4, 1e8, 1e16, 1e32}) {
    for (const auto& [i, right] : ranges::views::enumerate(wanted)) {
      if (factor == 1 && difference(got[i], right, tolerance)) return graph;
      if (factor == 1 || !is_float(right.dtype()) || factor > highest_float(right.dtype())) continue;
      const Tensor lens = Tensor::filled(right.type().with_shape({}), factor);
      if (!difference(run_op("mul", {got[i], lens}), run_op("mul", {right, lens}), tolerance)) continue;
      const ValueId result = graph.value_of(graph.outputs()[i]);
      graph.add_output(graph.apply(builtin_op("mul"), {result, graph.add_constant(lens)}));
      return graph;
    }
  }
  return graph;
}

std::string print_given(const Counterexample& found, const Rule& rule) {
  std::string text = print_graph(with_fault_visible(found, rule.tolerance), {.nested = true});
  for (const auto& [input, spelling] : ranges::views::zip(found.inputs, found.spellings)) {
    const std::string in_full = print_constant(input).substr(to_string(input.type()).size());
    if (!spelling.empty()) text.replace(text.find(in_full), in_full.size(), spelling);
  }
  return text;
}

/// The graph with its inputs' contents, as a test of the rule.
std::string as_test(const Counterexample& found, const Subject& subject) {
  const Capabilities& target = subject.targets[found.sketch.target];
  std::vector<std::string> conditions(target.features.begin(), target.features.end());
  for (std::string& feature : conditions) feature = string_literal(feature);
  for (const auto& [name, value] : target.settings)
    conditions.push_back(string_literal(name) + " = " + to_string(value));
  return fmt::format("test {}{}:\n  given {}\n  expect unchanged", subject.rule->name.text(),
                     conditions.empty() ? "" : " with " + joined(conditions),
                     indented(print_given(found, *subject.rule), "  "));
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
