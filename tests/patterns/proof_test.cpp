// What `rewrite check` says of each rule: proved within bounds, or only tested.
#include "ir/support/os/process.hpp"
#include "patterns/check/check.hpp"
#include "patterns/tools/test_runner.hpp"
#include "tests/support/testing.hpp"

namespace rewrite {
namespace {

using testing::check_contains;

bool has_z3() { return run_process({"z3", "-version"}, std::chrono::minutes(1)).end == ProcessResult::End::Exited; }

/// Of a rule in the phase `lower`, where no shipped rule shadows it.
std::string verdict_of(const std::string& rule, const std::string& example) {
  Library library;
  library.load_text("my.rules", "version 2\nphase lower\nrule mine: " + rule + "\nexample " + example + "\n");
  return how_checked(library, *library.rules_named("mine").front());
}

/// That sampling passes the rule, that the proof doesn't, and that the test which it prints fails.
void check_only_proof_refutes(const std::string& rule, const std::string& example) {
  INFO(rule);
  Library library;
  library.load_text("my.rules", "version 2\nphase lower\nrule mine: " + rule + "\nexample " + example + "\n");
  CHECK(check_rules(library, {.files = {"my.rules"}}).findings.empty());
  const CheckReport report = check_rules(library, {.files = {"my.rules"}, .proves = true});
  REQUIRE_MESSAGE(report.count(Severity::Error) == 1, report.verdicts.front().text);
  CHECK(!report.verdicts.front().is_proved);
  const std::string& note = report.findings.front().notes.front();
  library.load_text("pasted.rules", note.substr(note.find('\n')));
  const TestOutcome outcome = run_test(*library.tests().back(), library);
  CHECK(outcome.failure);
  CHECK_MESSAGE(!outcome.actual, "the test fails only by its expectation, and not by its results");
}

TEST_CASE("proof: one rule's verdict is a line of text") {
  Library library;
  const auto verdict = [&](std::string_view name) { return how_checked(library, *library.rules_named(name).front()); };
  check_contains(verdict("lower_atan"), "instances; not proved, because it is not exact");
  check_contains(verdict("drop_idle_permute"), "proved within these bounds: ranks up to 4 and sizes ");
  CHECK(verdict("aten.relu") == "compared with PyTorch's recorded results");
  check_contains(verdict_of("abs(neg(x)) => x", "(x: f32[2] = {1}) -> abs(neg(x))"),
                 "failed: `mine` changes the result");
}

TEST_CASE("proof: right rules are proved, on every instance") {
  // 341 shapes, in every dtype but bool.
  CHECK(verdict_of("neg(neg(x)) => x", "(x: f32[2]) -> neg(neg(x))") ==
        "proved within these bounds: ranks up to 4 and sizes 0 to 3 (3410 instances)");
  // It fires whether or not `x` has another use, and takes two ways.
  check_contains(verdict_of("exp(x) => exp(x * 1) if has_one_use(x) else exp(x + 0)", "(x: f32[2]) -> exp(x)"),
                 "(2728 instances)");
  for (const auto& [rule, example] : std::vector<std::pair<std::string, std::string>>{
           {"permute(exp(x), order) => exp(permute(x, order))", "(x: f32[2,3]) -> permute(exp(x), [1, 0])"},
           {"sum(neg(x), axes) if x.dtype == i8 => neg(sum(x, axes))", "(x: i8[2,3]) -> sum(neg(x), [1])"},
           {"neg(matmul(a, const b)) if a.dtype == f32 => matmul(a, neg(b))",
            "(a: f32[1,2,3]) -> neg(matmul(a, f32[1,3,2]{random 1}))"},
           {"neg(y @ reverse(x, along)) => y.with(x: neg(x), axis: index_of(0..x.rank, along))",
            "(x: f32[2,3]) -> neg(reverse(x, 1))"},
           {"abs(x) if x is neg(y) && is_float(x) => abs(y)", "(x: f32[2]) -> abs(neg(x))"}})
    check_contains(verdict_of(rule, example), "proved within these bounds: ranks up to 4");
}

TEST_CASE("proof: enumeration finds the one instance that sampling misses") {
  check_only_proof_refutes(
      "permute(x, order) => view(x, result.shape) if x.shape + order == [3, 1, 2, 3, 2, 0, 3, 1] else permute(x, "
      "order)",
      "(x: f32[2,3]) -> permute(x, [1, 0])");
  check_only_proof_refutes(
      "reverse(x, along) => x if x.dtype == bf16 && x.shape + [along] == [1, 3, 1, 2, 3] else reverse(x, along)",
      "(x: f32[2,3]) -> reverse(x, 1)");
}

TEST_CASE("proof: Z3 finds the one value that sampling misses" * doctest::skip(!has_z3())) {
  check_only_proof_refutes("bit_not(x) if x.dtype == i32 => where(equal(bit_xor(x, 21845), 1234567), x, -1 - x)",
                           "(x: i32[4]) -> bit_not(x)");
  // Only the largest i32 overflows on the way.
  check_only_proof_refutes(
      "tosa.bitwise_not(x) if x.dtype == i32 => tosa.bitwise_not(tosa.sub(tosa.add(x, tosa.cast(tosa.equal("
      "tosa.bitwise_xor(x, 21845), 1234567), i32)), 0))",
      "(x: i32[4]) -> tosa.bitwise_not(x)");
}

TEST_CASE("proof: Z3 proves integer arithmetic" * doctest::skip(!has_z3())) {
  check_contains(
      verdict_of("cast(x, i8) if x.dtype == i16 => tosa.rescale(tosa.logical_left_shift(x, 8), [1 << 30], [38], "
                 "0, 0, i8)",
                 "(x: i16[4]) -> cast(x, i8)"),
      "instances, with Z3)");
  check_contains(verdict_of("bit_xor(x, neg(x)) if x.dtype == i8 => bit_or(x, neg(x)) - bit_and(x, neg(x))",
                            "(x: i8[4]) -> bit_xor(x, neg(x))"),
                 "instances, with Z3)");
}

TEST_CASE("proof: what was not wholly tried is only tested") {
  const auto check_tested = [](const std::string& rule, const std::string& example, std::string_view reason) {
    const std::string verdict = verdict_of(rule, example);
    CHECK_MESSAGE(verdict.starts_with("tested on "), verdict);
    check_contains(verdict, reason);
  };
  check_tested("neg(neg(x)) if x.size > 100 => x", "(x: f32[20,30]) -> neg(neg(x))", "fires on no instance within");
  check_tested("mul(x, const c) if c.rank == 0 && item(c) == 1 => x", "(x: f32[2]) -> mul(x, f32[]{1})",
               "reads the values of a constant");
  check_tested("neg(x) => neg(x) if len(readers(x)) < 99 else x", "(x: f32[2]) -> neg(x)", "with `readers`");
  check_tested("where(c, where(d, a, b), e) => where(c, where(bit_and(c, d), a, b), e)",
               "(c: bool[2], d: bool[2], a: f32[2], b: f32[2], e: f32[2]) -> where(c, where(d, a, b), e)",
               "too many instances");
  // Right for the reals only if `exp` is known.
  check_tested("exp(neg(x)) if x.dtype == f64 => 1 / exp(x)", "(x: f64[2]) -> exp(neg(x))", "not proved");
  // Wrong only where two other ops make `x`, which the sampler never builds.
  const std::string verdict =
      verdict_of("sin(x) => x if x is cosh(erfinv(asinh(_))) else sin(x)", "(x: f32[2]) -> sin(x)");
  CHECK_MESSAGE(!verdict.starts_with("proved"), verdict);
}

TEST_CASE("proof: Z3 proves each alternative" * doctest::skip(!has_z3())) {
  CHECK(verdict_of("abs(neg(x) | abs(x)) => abs(x + 0) if is_float(x) else result", "(x: f32[2]) -> abs(neg(x))")
            .starts_with("proved"));
}

TEST_CASE("proof: numbers, named patterns and sums are proved") {
  // 341 shapes in 4 dtypes, with 3 numbers of its own and 1 of the rule's.
  check_contains(
      verdict_of("neg(mul(x, scalar n)) if is_float(x) => x * (-1 * n)", "(x: f32[2]) -> neg(mul(x, f32[]{2}))"),
      "proved within these bounds: ranks up to 4 and sizes 0 to 3 (5456 instances)");
  check_contains(
      verdict_of("neg(squared(exp(x))) => exp(x) * neg(exp(x))\n"
                 "example (x: f32[2]) -> neg(pow(exp(x), f32[]{2}))\npattern squared(y) = y * y | pow(y, 2)\n"
                 "rule other: abs(abs(x)) => abs(x)",
                 "(x: f32[2]) -> abs(abs(x))"),
      "proved within");
  check_contains(verdict_of("x * 3 + x if x.dtype in [f32, i32] => x * 4", "(x: f32[2]) -> add(mul(x, f32[]{3}), x)"),
                 "proved within");
}

TEST_CASE("proof: each alternative is tried, also one that an earlier one hides") {
  check_only_proof_refutes(
      "sin(reverse(x, along) | permute(x, along)) => sin(x) if x.shape == [3, 1, 3, 2] && along == [2, 1, 0, 3] else "
      "with_operands(result, operands(result))",
      "(x: f32[2,3]) -> sin(reverse(x, 1))");
  const std::string verdict = verdict_of(
      "abs(y @ const _ | y @ neg(x)) if is_float(y) => x if x != none && x.shape == [3, 1, 2, 3] else abs(y)",
      "(x: f32[2]) -> abs(neg(x))");
  CHECK_MESSAGE(verdict.starts_with("failed"), verdict);
}

TEST_CASE("proof: patterns whose instances aren't listed are only tested") {
  check_contains(verdict_of("exp(y @ through neg(_)) => exp(y)", "(x: f32[2]) -> exp(view(neg(x), [1,2]))"),
                 "not proved, because the instances of `through neg(_)` can't be listed");
  check_contains(
      verdict_of("concat(each neg(xs), along) => neg(concat(xs, along))", "(x: f32[2]) -> concat([neg(x), neg(x)], 0)"),
      "not proved, because its pattern has a list");
  for (const char* roots : {"sin(neg(x)), cos(x) => [neg(sin(x)), cos(x)]",
                            "every sin(neg(x)) sharing x => [neg(sin(x)) for each_one in result]"}) {
    check_contains(verdict_of(roots, "(x: f32[2]) -> sin(neg(x)), cos(x)"),
                   "not proved, because the instances of its pattern can't be listed");
  }
}

TEST_CASE("proof: it rests on no analysis, no reader and no cost") {
  const std::string example =
      "(x: f32[2]) -> abs(exp(x))\nanalysis is_positive(t) -> bool:\n  exp(_) => true\n  _ => false";
  for (const char* rule : {"abs(x) if is_positive(x) => x", "abs(x) => x if is_positive(x) else abs(x)",
                           "abs(x) let found = every abs(x)\n  => abs(x) * min(len(found), 1)"}) {
    const std::string verdict = verdict_of(rule, example);
    CHECK_MESSAGE(verdict.starts_with("tested on "), verdict);
  }
  // It is wrong only where it is dearer too, which on another target it may not be.
  Library library;
  library.load_text("my.rules", R"(version 2
    rule mine if cheaper: neg(neg(x)) => x * x * x * x if x.shape == [3, 1, 2, 3] else x
    example (x: f32[2]) -> neg(neg(x)))");
  check_contains(how_checked(library, *library.rules_named("mine").front()), "failed: `mine` changes the result");
}

TEST_CASE("proof: a replacement must have a result wherever the original has one") {
  // Each is an identity of polynomials.
  for (const auto& [rule, example] : std::vector<std::pair<std::string, std::string>>{
           {"tosa.abs(x) if x.dtype == i32 => tosa.abs(tosa.sub(tosa.add(x, 2), 2))", "(x: i32[2]) -> tosa.abs(x)"},
           {"neg(x) if x.dtype == f64 => log(abs(x - 0.123)) * 0 - x", "(x: f64[2]) -> neg(x)"}}) {
    const std::string verdict = verdict_of(rule, example);
    CHECK_MESSAGE(!verdict.starts_with("proved"), verdict);
  }
}

}  // namespace
}  // namespace rewrite
