// Applying the rules of one test to small graphs.
#pragma once

#include "ir/text/print.hpp"
#include "patterns/driver.hpp"
#include "tests/support/compiling.hpp"

namespace rewrite::testing {

/// A library with the rules of a test, which are applied without the shipped ones.
class Rules {
 public:
  explicit Rules(std::string text) { tools.add_rules(std::move(text)); }

  std::size_t apply(Graph& graph) const {
    std::vector<const Rule*> own = rules_of(tools.library, {Phase::Import, Phase::Canonicalize}, capabilities);
    std::erase_if(own, [](const Rule* rule) { return rule->batch == 0; });
    return apply_rules(graph, RuleSet(own), {tools.library, capabilities});
  }

  /// Both bodies are of graphs with these inputs.
  void check(std::string_view given, std::string_view expected) {
    Graph graph = parse(given);
    apply(graph);
    verify(graph);
    INFO("given ", given, "\nexpected ", expected, "\nactual ", print_graph(graph, {.nested = true}));
    CHECK(same_structure(graph, parse(expected)));
  }
  void check_misses(std::string_view given) { check(given, given); }

  std::string failure_on(std::string_view given) {
    Graph graph = parse(given);
    return error_of([&] { apply(graph); });
  }

  Toolchain tools;
  Capabilities capabilities;

 private:
  Graph parse(std::string_view body) {
    return tools.parse("(x: f32[2,3], y: f32[2,3], n: i32[2,3]) " + std::string(body));
  }
};

}  // namespace rewrite::testing
