// `rewrite check`: that it catches wrong rules, lets right ones pass, and says what is wrong between rules.
#include "patterns/check/check.hpp"

#include <algorithm>
#include <utility>

#include "patterns/tools/test_runner.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

using testing::check_contains;

std::string rendered(const CheckReport& report) {
  std::string text;
  for (const Diagnostic& finding : report.findings) text += finding.render();
  return text;
}

std::string findings_of(std::string rules, std::uint64_t seed = 0) {
  Library library;
  library.load_text("my.rules", std::move(rules));
  return rendered(check_rules(library, {.files = {"my.rules"}, .seed = seed}));
}

std::vector<std::string> wrong_rule_files() {
  std::vector<std::string> files;
  for (const char* name :
       {"arithmetic", "attributes", "long_axes", "movement", "precision", "quantized", "readers", "spellings"})
    files.push_back(fmt::format("tests/patterns/wrong_rules/{}.rules", name));
  return files;
}

constexpr std::string_view kWrongAbs =
    "rule drop_abs: abs(neg(x)) => x\nexample (x: f32[2,3,4] = {1}) -> abs(neg(x))\n";

TEST_CASE("check: each wrong rule passes its example, is caught, and fails the test that is printed for it") {
  Library library(wrong_rule_files());
  std::size_t examples = 0;
  for (const RuleTest* test : library.tests()) {
    if (!test->subject.starts_with("wrong_")) continue;
    ++examples;
    CHECK_MESSAGE(!run_test(*test, library).failure, test->subject);
  }
  const CheckReport report = check_rules(library, {.files = wrong_rule_files()});
  CHECK(report.rules >= 20);
  CHECK(examples == report.rules);
  CHECK_MESSAGE(report.count(Severity::Error) == report.rules, rendered(report));
  for (const Diagnostic& finding : report.findings) {
    INFO(finding.render());
    REQUIRE(finding.notes.front().starts_with("this test shows it:\n"));
    library.load_text("pasted.rules", finding.notes.front().substr(finding.notes.front().find('\n')));
    const TestOutcome outcome = run_test(*library.tests().back(), library);
    REQUIRE(outcome.failure);
    CHECK_MESSAGE(!outcome.actual, "the test fails only by its expectation, and not by its results");
  }
}

TEST_CASE("check: no seed is needed to catch a wrong rule, or to pass a right one") {
  const std::string right = "tests/patterns/right_rules.rules";
  Library wrong_rules(wrong_rule_files());
  Library right_rules({right});
  for (const std::uint64_t seed : {1, 2}) {
    const CheckReport report = check_rules(wrong_rules, {.files = wrong_rule_files(), .seed = seed});
    const auto has_test = [](const Diagnostic& each) {
      return each.render().find("this test shows") != std::string::npos;
    };
    CHECK_MESSAGE(std::cmp_equal(std::ranges::count_if(report.findings, has_test), report.rules), rendered(report));
    CHECK(rendered(check_rules(right_rules, {.files = {right}, .seed = seed})) == "");
  }
}

TEST_CASE("check: an analysis is held to what it ensures, also in cases that its example doesn't reach") {
  const auto with_cases = [](std::string_view cases, std::string_view otherwise = "-inf") {
    return findings_of(fmt::format(R"(version 2
      analysis floor_of(t) -> float ensures t == maximum(t, result):
        _ if t.dtype != f32 => miss("only floats have a floor")
        abs(_) => 0.0
        {}
        _ => {}
      example (x: f32[2,3]) -> add(abs(x), abs(neg(x))))",
                                   cases, otherwise));
  };
  CHECK(with_cases("add(a, b) | maximum(a, b) => min(floor_of(a), 0) + min(floor_of(b), 0)") == "");
  for (const std::string& found :
       {with_cases("add(a, b) => floor_of(a) + floor_of(b) + 0.001"), with_cases("cos(_) => 0.0"),
        with_cases("add(a, b) | sub(a, b) => floor_of(a) + floor_of(b)"), with_cases("neg(_) => -inf", "0.0")})
    check_contains(found, "error: `floor_of` changes the result");
}

TEST_CASE("check: a long input is written briefly") {
  const std::string found = findings_of(
      "rule narrow: argmax(x, 0, i64) => cast(cast(argmax(x, 0, i32), i16), i64)\nexample (x: f32[5]) -> argmax(x, 0)");
  check_contains(found, "= {random ");
  CHECK(found.size() < 1000);
}

TEST_CASE("check: a replacement that reads the node's own reader") {
  check_contains(findings_of("rule ahead: abs(_) if len(readers(result)) > 0 && readers(result)[0] is abs(_)\n"
                             "  => readers(result)[0]\nexample (x: f32[2]) -> abs(abs(x))"),
                 "`ahead` fails");
}

TEST_CASE("check: a counterexample is shrunk") {
  const std::string found = findings_of(std::string(kWrongAbs));
  check_contains(found, "my.rules:1:6: error: `drop_abs` changes the result");
  check_contains(found, "given (x: f32[] = {-");
}

TEST_CASE("check: the seed decides the report") {
  CHECK(findings_of(std::string(kWrongAbs), 7) == findings_of(std::string(kWrongAbs), 7));
}

TEST_CASE("check: rounding, cancellation and ties after rounding are no fault") {
  CHECK(findings_of(R"(
    rule distribute: mul(add(a, b), c) if a.dtype == f32 && is_constant(c) && c.rank == 0 && item(c) > 0 && item(c) < 9
      => a * c + b * c
    example (a: f32[8], b: f32[8]) -> mul(add(a, b), f32[]{0.3})
    phase lower
    rule third: floor(div(x, const d)) if x.dtype == f32 && d.rank == 0 && item(d) > 1 && item(d) < 99 => floor(x * reciprocal(d))
    example (x: f32[3] = {41, 82, 1}) -> floor(div(x, f32[]{41}))
  )") == "");
}

TEST_CASE("check: a sum of integers may be regrouped, though a part of it can then overflow") {
  const auto with_rest_from = [](int start) {
    return findings_of(fmt::format(R"(
      phase legalize
      rule regroup: tosa.reduce_sum(x, 0) if x.rank == 1 && x.size > 2
        => tosa.reduce_sum(slice(x, 0, 0, 2), 0) + tosa.reduce_sum(slice(x, 0, {}, x.size), 0)
      example (x: i32[4] = {{0, -2147483648, 1, 2147483647}}) -> tosa.reduce_sum(x, 0))",
                                   start));
  };
  CHECK(with_rest_from(2) == "");
  check_contains(with_rest_from(1), "`regroup` changes the result");
}

TEST_CASE("check: a tolerance in steps is held to") {
  const auto off_by = [](int steps, int allowed) {
    return findings_of(fmt::format(R"(
      phase lower
      rule shifted within {1} steps:
        quantize(x, scale, zero, -128, 127, i8) if x.dtype == f32 => quantize(x, scale, zero + {0}, -128, 127, i8)
      example (x: f32[8]) -> quantize(x, 0.1, 0, -128, 127, i8))",
                                   steps, allowed));
  };
  CHECK(off_by(1, 1) == "");
  check_contains(off_by(2, 1), "`shifted` changes the result");
}

TEST_CASE("check: a refusal by type inference is a fault only outside the trial phases") {
  const std::string rule = "rule spell: abs(x) => tosa.abs(x)\nexample (x: f32[2]) -> abs(x)";
  CHECK(findings_of("phase lower\n" + rule) == "");
  check_contains(findings_of(rule), "`spell` fails: tosa.abs");
}

TEST_CASE("check: a rule is checked under the features that it asks about") {
  check_contains(findings_of("phase lower\nrule hasty: abs(x) => x if has(\"fast\") else maximum(x, neg(x)) if "
                             "is_float(x) else miss(\"no\")\n"
                             "example (x: f32[2]) -> abs(x)"),
                 "test hasty with \"fast\":");
}

TEST_CASE("check: a guard that never holds") {
  const std::string found = findings_of(
      "rule never: neg(x)\n  if x.rank > 1\n  if x.rank < 1\n  => x\n"
      "test never: given (x: f32[2,2]) -> neg(x) expect unchanged");
  check_contains(found, "my.rules:3:6: error: this guard of `never` never holds");
}

TEST_CASE("check: a rule that fires too rarely") {
  check_contains(findings_of("rule narrow: neg(x) if x.shape == [17,1,19] && x.dtype == f32 && is_input(x) => x * -1\n"
                             "example (x: f32[17,1,19]) -> neg(x)"),
                 "`narrow` fires too rarely");
}

TEST_CASE("check: a rule without an example is tried on graphs made from its pattern") {
  check_contains(findings_of("rule twice: neg(neg(x)) => x"), "warning: `twice` has no example or test");
  check_contains(findings_of("rule twice: reverse(reverse(x, _), _) => x"), "error: `twice` changes the result");
}

TEST_CASE("check: a test of one member of a family serves the others") {
  check_contains(findings_of("for f in [neg, abs]\nrule twice: f(f(x)) => x\n"
                             "test twice: given (x: f32[2]) -> neg(neg(x)) expect (x: f32[2]) -> x"),
                 "abs(abs(x))");
}

TEST_CASE("check: a shadowed rule, unless the phase falls back on it") {
  const std::string rules = R"(
    rule general: neg(neg(x)) => x
    example (x: f32[2]) -> neg(neg(x))
    rule special: neg(neg(x)) if x.rank == 1 => x
    example (x: f32[2]) -> neg(neg(x)))";
  const std::string found = findings_of(rules);
  check_contains(found, "`special` is shadowed by `general`");
  CHECK(found.find("`general` is shadowed") == std::string::npos);
  check_contains(findings_of("version 2\n" + rules), "remove it, or add `before general`");
  CHECK(findings_of("phase lower\n" + rules) == "");
}

TEST_CASE("check: rules that feed each other, but not those that only might") {
  const std::string there =
      "rule there: sub(a, b) if is_float(a) => add(a, neg(b))\nexample (a: f32[2]) -> sub(a, a)\n";
  const std::string example = " => sub(a, b)\nexample (a: i8[2]) -> add(a, neg(a))\n";
  check_contains(findings_of(there + "rule back: add(a, neg(b))" + example), "`there` and `back` feed each other");
  CHECK(findings_of(there + "rule back: add(a, neg(b)) if !is_float(a)" + example) == "");
  check_contains(findings_of("rule swap: add(a, b) => add(b, a)\nexample (a: f32[2], b: f32[2]) -> add(a, b)"),
                 "`swap` feeds itself");
}

TEST_CASE("check: a user's op is compared with the recording beside its file") {
  const testing::ScratchFolder folder;
  const std::string path =
      folder.write("my.rules", "op demo.twice(x: tensor) = x * x\nexample (x: f32[2]) -> demo.twice(x)");
  const auto checked = [&] {
    Library library({path});
    return check_rules(library, {.files = {path}});
  };
  CHECK(checked().count(Severity::Error) == 0);
  check_contains(rendered(checked()), "warning: `demo.twice` has no results from PyTorch");

  folder.write("my.recorded", "given (x: f32[2] = {0, 2}) -> demo.twice(x)\ngives () -> f32[2]{0, 4}\n");
  CHECK(checked().definitions == 1);
  CHECK(checked().findings.empty());

  folder.write("my.recorded", "given (x: f32[2] = {0, 3}) -> demo.twice(x)\ngives () -> f32[2]{0, 6}\n");
  CHECK(checked().count(Severity::Error) == 1);
  check_contains(rendered(checked()), "doesn't give PyTorch's results: in result 0, element [1] is 9.0, not 6.0");

  folder.write("my.recorded", "given (x: f32[2] = {0, 3}) -> demo.twice(x)\n");
  check_contains(testing::error_of([&] { throw Error(checked().findings); }), "record it again");
}

}  // namespace
}  // namespace rewrite
