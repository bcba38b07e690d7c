// What a rule set remembers of misses must never hide a match.
#include "patterns/driver.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {
namespace {

constexpr int kMisses = 300;

/// The rewrites that one rule makes where `hit` comes after many of `miss`.
std::size_t rewrites_of(const std::string& rule, const std::string& miss, const std::string& hit) {
  Toolchain tools;
  tools.add_rules("rule tried priority 1000: " + rule);
  std::string text = "(x: f32[2], y: f32[2], wide: f32[2,2]) shared = exp(x) -> ";
  for (int i = 0; i < kMisses; ++i) text += miss + ", ";
  Graph graph = tools.parse(text + hit);
  return apply_rules(graph, RuleSet({tools.library.rule_outlines().front()}), {tools.library, {}});
}

TEST_CASE("rule set: a miss by what lies outside the neighbourhood says nothing of the next node") {
  CHECK(rewrites_of("sub(a, a) => neg(a)", "sub(x, y)", "sub(x, x)") == 1);
  CHECK(rewrites_of("sub(a, b) if a == b => neg(a)", "sub(x, y)", "sub(x, x)") == 1);
  CHECK(rewrites_of("sub(a, b) if a in [b] => neg(a)", "sub(x, y)", "sub(x, x)") == 1);
  CHECK(rewrites_of("neg(only exp(a)) => a", "neg(shared)", "neg(exp(x))") == 1);
  CHECK(rewrites_of("neg(a) if has_one_use(a) => a", "neg(shared)", "neg(exp(x))") == 1);
  CHECK(rewrites_of("sub(a, b) if item(b) == 1 => a", "sub(x, f32[2]{0})", "sub(x, f32[2]{1})") == 1);
  CHECK(rewrites_of("neg(abs(exp(sin(a)))) => a", "neg(abs(exp(cos(x))))", "neg(abs(exp(sin(x))))") == 1);
  CHECK(rewrites_of("sub(_, abs(sin(a))) => a", "sub(x, abs(cos(x)))", "sub(x, abs(sin(x)))") == 1);
  CHECK(rewrites_of("sub(a, b) if b is abs(sin(_)) => a", "sub(x, abs(cos(x)))", "sub(x, abs(sin(x)))") == 1);
  CHECK(rewrites_of("concat([a, b, sin(c)], 0) => concat([a, b, c], 0)", "concat([x, y, cos(x)], 0)",
                    "concat([x, y, sin(x)], 0)") == 1);
}

TEST_CASE("rule set: neighbourhoods differ by ops, arguments and types") {
  CHECK(rewrites_of("neg(abs(sin(a))) => a", "neg(abs(cos(x)))", "neg(abs(sin(x)))") == 1);
  CHECK(rewrites_of("sub(_, clamp(a, min: 1)) => a", "sub(x, clamp(x, min: 0))", "sub(x, clamp(x, min: 1))") == 1);
  CHECK(rewrites_of("neg(a) if a.rank == 2 => a", "neg(x)", "neg(wide)") == 1);
}

TEST_CASE("rule set: a rule that missed by the neighbourhood alone is not offered in an equal one") {
  Toolchain tools;
  tools.add_rules("rule tried priority 1000: neg(a) if a.rank == 2 => a");
  std::string text = "(x: f32[2]) -> ";
  for (int i = 0; i < kMisses; ++i) text += "neg(x), ";
  Graph graph = tools.parse(text + "x");
  const RuleSet rules({tools.library.rule_outlines().front()});
  const Engine engine{tools.library, {}};
  CHECK(apply_rules(graph, rules, engine) == 0);

  const NodeId node = graph.producer(graph.value_of(graph.outputs().front()));
  CHECK(engine.candidates(rules, graph, node).next() == nullptr);
  const Engine other{tools.library, {}};
  CHECK(other.candidates(rules, graph, node).next() != nullptr);
}

}  // namespace
}  // namespace rewrite::testing
