// The patterns of version 2: alternatives, numbers, sums and products, named patterns, and several roots.
#include "tests/support/own_rules.hpp"

namespace rewrite::testing {
namespace {

std::string loading_error(std::string_view text) {
  return error_of([&] { Toolchain().add_rules("version 2\n" + std::string(text)); });
}

TEST_CASE("matching: alternatives bind the same names, and a name that one lacks is none") {
  Rules rules(R"(version 2
    rule either: abs(neg(a) | sub(a, b)) => exp(a) if b == none else exp(b)
    rule at_root: floor(ceil(a)) | sin(sin(a)) => cos(a))");
  rules.check("-> abs(neg(x)), abs(sub(x, y)), abs(tanh(x))", "-> exp(x), exp(y), abs(tanh(x))");
  rules.check("-> floor(ceil(x)), sin(sin(y)), floor(sin(x))", "-> cos(x), cos(y), floor(sin(x))");
}

TEST_CASE("matching: a guard that fails, or that misses in a function, tries the next way") {
  Rules rules(R"(version 2
    fn input(t: tensor) = t if is_input(t) else miss("not an input")
    rule inputs_first: sub(neg(a) | a, maximum(b, _)) let c = input(b)
      if !is_input(a) => div(a, c))");
  rules.check("-> sub(neg(x), maximum(exp(x), y))", "-> div(neg(x), y)");
}

TEST_CASE("matching: a number matches a splat constant, within the rounding of its dtype") {
  Rules rules(R"(version 2
    rule square: pow(a, 2) => abs(a)
    rule tenth: maximum(a, 0.1) => neg(a)
    rule any: minimum(a, scalar k) => clamp(a, max: k))");
  rules.check("-> pow(x, f32[]{2}), pow(x, f32[3]{2, 2, 2}), pow(x, fill([2,3], 2, f32))", "-> abs(x), abs(x), abs(x)");
  rules.check("-> maximum(f32[]{0.1}, x), minimum(x, f32[1]{4})", "-> neg(x), clamp(x, max: 4.0)");
  rules.check_misses("-> pow(x, f32[]{2.0000002}), pow(x, f32[3]{2, 2, 3}), maximum(x, f32[]{0.10001}), minimum(x, y)");
  rules.check_misses("-> pow(x, f32[1,1,1]{2}), minimum(x, f32[4,2,3]{1})");
}

TEST_CASE("matching: a product matches in any order and grouping, and its numbers count as one") {
  Rules rules("version 2  rule found: a * exp(a) / sqrt(b) * 0.5 => sub(a, b)");
  for (const std::string_view spelling :
       {"mul(div(mul(x, exp(x)), sqrt(y)), f32[]{0.5})", "div(mul(exp(x), x), mul(f32[]{2}, sqrt(y)))",
        "mul(mul(mul(x, f32[]{0.25}), reciprocal(sqrt(y))), mul(f32[]{2}, exp(x)))",
        "div(x, div(sqrt(y), mul(exp(x), f32[]{0.5})))"}) {
    rules.check(fmt::format("-> {}", spelling), "-> sub(x, y)");
  }
  rules.check("m = mul(x, y) -> div(mul(m, exp(m)), mul(f32[]{2}, sqrt(y)))", "-> sub(mul(x, y), y)");
  rules.check_misses("-> div(mul(x, exp(x)), sqrt(y)), mul(mul(mul(x, exp(x)), sqrt(y)), f32[]{0.5})");
  rules.check_misses("-> mul(div(mul(x, exp(x)), sqrt(y)), f32[2,1,1]{0.5})");
}

TEST_CASE("matching: a sum keeps the signs of its terms, and a quotient of integers is no product") {
  Rules rules(R"(version 2
    rule sum: abs(a) - exp(b) + scalar k => maximum(a, b) * k
    rule quotient: abs(a) / neg(a) => a)");
  rules.check("-> sub(f32[]{3}, sub(exp(y), abs(x)))", "-> mul(maximum(x, y), f32[]{3})");
  rules.check("-> sub(add(neg(exp(y)), add(abs(x), f32[]{1})), f32[]{4})",
              "-> sub(mul(maximum(x, y), f32[]{1}), f32[]{4})");
  rules.check_misses("-> add(add(abs(x), exp(y)), f32[]{3}), sub(abs(x), exp(y)), div(abs(n), neg(n))");
  rules.check("-> div(abs(x), neg(x))", "-> x");
}

TEST_CASE("matching: a named pattern has guards of its own, and its terms join the product that it stands in") {
  Rules rules(R"(version 2
    pattern inverse_root(v) = rsqrt(v) | 1 / sqrt(v) | pow(v, -0.5)
    pattern row_sum(t, length) = sum(t, axes) if axes == [t.rank - 1] let length = t.shape[-1]
    rule found: a * inverse_root(row_sum(a, 3)) => tanh(a))");
  rules.check("s = sum(x, [1]) -> mul(rsqrt(s), x), div(x, sqrt(s)), mul(x, pow(s, f32[]{-0.5}))",
              "-> tanh(x), tanh(x), tanh(x)");
  rules.check_misses("-> mul(x, rsqrt(sum(x, [0]))), mul(y, rsqrt(sum(x, [1]))), mul(x, sqrt(sum(x, [1])))");
}

TEST_CASE("matching: `through` passes ops that only rearrange, and `with` builds them again") {
  Rules rules(R"(version 2
    rule hoist: abs(moved @ through source @ neg(a)) if moved != source
      => reduce(step.with(x: so_far) for step in steps_between(source, moved) carry so_far = abs(a)))");
  rules.check("-> abs(view(permute(neg(x), [1,0]), [6]))", "-> view(permute(abs(x), [1,0]), [6])");
  rules.check_misses("-> abs(slice(neg(x), 1, 0, 2)), abs(repeat(neg(x), [2,1])), abs(exp(neg(x)))");
}

TEST_CASE("matching: `with` takes a list of literals") {
  Rules rules("version 2  rule flat: abs(a @ view(_, [3, 2])) => view(neg(a.with(shape: [6])), [3, 2])");
  rules.check("-> abs(view(x, [3,2]))", "-> view(neg(view(x, [6])), [3,2])");
}

TEST_CASE("matching: `every` replaces all the nodes that agree in what they share") {
  Rules rules(R"(version 2
    rule swap: every neg(sub(a, others)) sharing a if len(others) > 1 => [div(a, o) for o in reversed(others)])");
  rules.check("-> neg(sub(x, y)), neg(sub(y, x)), neg(sub(x, exp(y))), sub(x, x)",
              "-> div(x, exp(y)), neg(sub(y, x)), div(x, y), sub(x, x)");
  // The second waits for the first, so they can't become one.
  rules.check_misses("first = neg(sub(x, y)) -> first, neg(sub(x, exp(abs(first))))");
}

TEST_CASE("matching: several roots are found by the tensors that they share") {
  Rules rules("version 2  rule pair: sin(a), cos(neg(a)) => [exp(a), abs(a)]");
  rules.check("-> sin(x), cos(neg(y)), cos(neg(x)), sin(exp(y))", "-> exp(x), cos(neg(y)), abs(x), sin(exp(y))");
  check_contains(Rules("version 2  rule short: sin(a), cos(a) => [a]").failure_on("-> sin(x), cos(x)"),
                 "a list of 2 tensors");
}

TEST_CASE("matching: `every` in an expression lists matches without replacing them") {
  Rules rules(R"(version 2
    rule count: neg(a) let parts = every slice(a, 1, starts, _)
      if len(parts) > 0 => a * total(starts))");
  rules.check("-> neg(x), slice(x, 1, 1, 2), slice(x, 1, 2, 3), slice(x, 0, 1, 2), neg(y)",
              "-> mul(x, f32[]{3}), slice(x, 1, 1, 2), slice(x, 1, 2, 3), slice(x, 0, 1, 2), neg(y)");
}

TEST_CASE("matching: `if cheaper` counts only what is left without a use, at the target's prices") {
  Rules rules("version 2  rule fuse if cheaper: exp(abs(neg(a))) => tanh(sin(a))");
  rules.check("-> exp(abs(neg(x)))", "-> tanh(sin(x))");
  rules.check_misses("m = neg(x) -> exp(abs(m)), m");
  const auto target = [&](std::string_view lines) {
    return rules.tools.target(rules.tools.add_target(fmt::format("version 2\ntarget {}", lines))).capabilities;
  };
  rules.capabilities = target("\"slow-sine\":\n  cycles sin: 100 * result.size");
  rules.check_misses("-> exp(abs(neg(x)))");
  rules.capabilities = target("\"slow-exp\":\n  cycles exp: 100 * result.size");
  rules.check("m = neg(x) -> exp(abs(m)), m", "-> tanh(sin(x)), neg(x)");
}

TEST_CASE("matching: mistakes in patterns are found when they load") {
  check_contains(loading_error("pattern p(a) = neg(p(a))"), "`p` calls itself");
  check_contains(loading_error("pattern p(a) = p(a)  rule r: p(a) => a"), "`p` calls itself");
  check_contains(loading_error("pattern p(a, b) = neg(a)"), "nothing in `p` gives `b` a value");
  check_contains(loading_error("pattern square(a) = a * a  rule r: neg(squar(a)) => a"), "did you mean `square`?");
  check_contains(loading_error("pattern p(a) = neg(a)  fn f(t) = p(t)"), "`p` is a pattern");
  check_contains(loading_error("rule r: neg(a) | a => a"), "a rule's pattern is an op");
  check_contains(loading_error("rule r: sin(a), cos(b) => [a, b]"), "shares no tensor");
  check_contains(loading_error("rule r: every neg(a) sharing b => [a]"), "the pattern has no `b`");
  check_contains(loading_error("rule r: a * scalar b * scalar c => a"), "one `scalar` takes them");
  check_contains(loading_error("rule r: neg(a) => a.with(strid: 1)"), "no op has a parameter `strid`");
}

}  // namespace
}  // namespace rewrite::testing
