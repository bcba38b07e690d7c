#include "patterns/tools/test_runner.hpp"

#include <algorithm>

#include "ir/eval/evaluate.hpp"
#include "ir/order.hpp"
#include "ir/support/words.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "patterns/driver.hpp"
#include "patterns/tools/test_inputs.hpp"

namespace rewrite {
namespace {

constexpr std::uint64_t kSeeds = 3;

/// Notes what the rules that fire allow, and why the others don't fire.
class TestWatcher : public Watcher {
 public:
  explicit TestWatcher(bool fires_once) : fires_once_(fires_once) {}

  bool permit(const Graph& /*graph*/, const Rewrite& rewrite) override {
    if (rewrites == 0) first_new_ = rewrite.first_new;
    if (fires_once_ && rewrite.node >= first_new_) return false;
    ++rewrites;
    tolerance = {std::max(tolerance.floats, rewrite.rule.tolerance.floats),
                 std::max(tolerance.steps, rewrite.rule.tolerance.steps)};
    return true;
  }
  [[nodiscard]] bool wants_misses(const Rule& /*rule*/) const override { return true; }
  void missed(const Graph& /*graph*/, const Rule& /*rule*/, NodeId /*node*/, const Miss& miss) override {
    if (!closest || miss.progress > closest->progress) closest = miss;
  }

  std::size_t rewrites = 0;
  Tolerance tolerance;
  std::optional<Miss> closest;

 private:
  bool fires_once_;
  NodeId first_new_;
};

std::vector<const Rule*> rules_under_test(const RuleTest& test, const Library& library) {
  if (test.example_of != nullptr) return {test.example_of};
  std::vector<const Rule*> named = library.rules_named(test.subject);
  if (!named.empty()) return named;
  if (const std::optional<Phase> phase = parse_phase(test.subject)) {
    std::vector<const Rule*> rules = rules_of(library, {*phase}, test.capabilities);
    return phase == Phase::Import ? with_definitions(std::move(rules), library, false) : rules;
  }
  std::vector<std::string_view> names = library.rule_names();
  names.insert(names.begin(), kPhaseNames.begin(), kPhaseNames.end());
  throw error("there is no rule, op or phase `{}`", test.subject).with_help(did_you_mean(test.subject, names));
}

void compare_results(const Graph& before, const Graph& after, Tolerance tolerance) {
  if (!can_run(before) || !can_run(after)) return;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    const std::vector<Tensor> inputs = test_inputs(before, seed);
    const std::vector<Tensor> wanted = evaluate(before, inputs);
    const std::vector<Tensor> got = evaluate(after, inputs);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (const std::optional<std::string> found = difference(got[i], wanted[i], tolerance)) {
        throw error("the rewrite changes result {}: {}", i, *found)
            .with_note("it gives\n" + print_graph(after, {.most_elements = 16, .nested = true}));
      }
    }
  }
}

std::string difference_in_lines(const Graph& expected, const Graph& actual) {
  const auto marked = [](const Graph& graph, std::string_view mark) {
    return indented("\n" + print_graph(graph, {.most_elements = 64, .nested = true}), mark);
  };
  return "expected (-) and actual (+):" + marked(expected, "  - ") + marked(actual, "  + ");
}

/// The members of a family share one text, so the graph of no single one can take its place.
bool shares_its_text(const RuleTest& test, const Library& library) {
  const std::vector<const RuleTest*> tests = library.tests();
  return std::any_of(tests.begin(), tests.end(), [&](const RuleTest* other) {
    return other != &test && other->span.file == test.span.file && other->span.offset == test.span.offset;
  });
}

void run_or_throw(const RuleTest& test, Library& library, TestOutcome& outcome) {
  const TestGraphs graphs = parse_test(test, library.ops());
  const std::vector<const Rule*> rules = rules_under_test(test, library);
  const bool is_phase = test.example_of == nullptr && library.rules_named(test.subject).empty();
  // In a trial, the target's limits are what stops a rule from matching its own replacement; a test has none.
  TestWatcher watcher(!is_phase && std::all_of(rules.begin(), rules.end(), runs_on_trial));
  Graph actual = graphs.given;
  apply_rules(actual, RuleSet(rules), {library, test.capabilities, &watcher, test.example_of == nullptr});
  verify(actual);

  const auto with_closest_miss = [&](const Error& failure) {
    if (watcher.rewrites > 0 || !watcher.closest) return failure;
    return failure.with_note(
        fmt::format("the closest miss is at {}: {}", watcher.closest->span.place(), watcher.closest->text));
  };
  if (!graphs.expected && watcher.rewrites == 0)
    throw with_closest_miss(error("`{}` doesn't fire on its example", test.subject));
  compare_results(graphs.given, actual, watcher.tolerance);
  if (graphs.expected && !same_structure(actual, *graphs.expected)) {
    if (!shares_its_text(test, library))
      outcome.actual = same_structure(actual, graphs.given) ? "unchanged" : print_graph(actual, {.nested = true});
    outcome.expectation = graphs.expectation;
    throw with_closest_miss(error("`{}` doesn't give the expected graph", test.subject)
                                .with_note(difference_in_lines(*graphs.expected, actual)));
  }
}

}  // namespace

bool runs_on_trial(const Rule* rule) {
  return rule->phase == Phase::Legalize || rule->phase == Phase::Lower || rule->phase >= Phase::Host;
}

bool can_run(const Graph& graph) {
  const std::vector<NodeId> order = topological_order(graph);
  return std::none_of(order.begin(), order.end(), [&](NodeId node) {
    return !graph.operands(node).empty() && graph.result_count(node) > 0 && !can_evaluate(graph.op(node));
  });
}

TestGraphs parse_test(const RuleTest& test, OpTable& ops) {
  Lexer lexer = test.text;
  TestGraphs graphs{parse_graph(lexer, ops)};
  if (test.example_of == nullptr) {
    lexer.expect("expect");
    const Span start = lexer.peek().span;
    graphs.expected = lexer.accept("unchanged") ? graphs.given : parse_graph(lexer, ops);
    graphs.expectation = start.through(lexer.previous().span);
  }
  if (!lexer.at_end() && !lexer.peek().starts_line) throw lexer.unexpected("the end of the test");
  return graphs;
}

std::map<std::string, std::string> updated_files(std::vector<TestOutcome> outcomes) {
  // From the end of each file, so that a change doesn't move the places of those still to come.
  std::sort(outcomes.begin(), outcomes.end(),
            [](const TestOutcome& a, const TestOutcome& b) { return a.expectation.offset > b.expectation.offset; });
  std::map<std::string, std::string> files;
  for (const TestOutcome& outcome : outcomes) {
    const SourceFile& file = *outcome.expectation.file;
    const std::string new_line = file.text.find("\r\n") == std::string_view::npos ? "\n  " : "\r\n  ";
    std::string graph;
    for (const char c : outcome.actual.value()) graph += c == '\n' ? new_line : std::string(1, c);
    files.try_emplace(file.name, file.text)
        .first->second.replace(outcome.expectation.offset, outcome.expectation.length, graph);
  }
  return files;
}

TestOutcome run_test(const RuleTest& test, Library& library) {
  TestOutcome outcome;
  try {
    run_or_throw(test, library, outcome);
  } catch (const Error& failure) {
    outcome.failure =
        (failure.has_place() ? failure.with_note("in the test at " + test.span.place()) : failure.at(test.span))
            .diagnostics()
            .front();
  }
  return outcome;
}

}  // namespace rewrite
