#include "passes/integer_host.hpp"

#include "ir/op_table.hpp"
#include "passes/layout.hpp"
#include "passes/merge_duplicates.hpp"

namespace rewrite {
namespace {

void tidy_for_host(Graph& graph, const Engine& engine, std::initializer_list<Phase> phases) {
  static const OpDef& scratch = builtin_op("host.scratch");
  // In these phases, a user's rules are for the accelerator.
  apply_rules(graph, engine.rules(phases), engine,
              {.accept = [](const Rewrite& each) { return each.rule.batch == 0; }});
  // Scratch that two kernels share would be kept from the one to the other.
  merge_duplicates(graph, [&](NodeId node) { return &graph.op(node) == &scratch; });
}

}  // namespace

void lay_out_for_host(Graph& graph, const Target& host, const Engine& engine) {
  tidy_for_host(graph, engine, {Phase::Prepare, Phase::Canonicalize});
  tidy_for_host(graph, engine, {Phase::Cleanup, Phase::Prepare});
  choose_layout(graph, host, [](const std::vector<NodeId>&) { return true; });
  tidy_for_host(graph, engine, {Phase::Cleanup, Phase::Prepare});
  Engine after_layout = engine;
  after_layout.capabilities.features.emplace("laid_out");
  tidy_for_host(graph, after_layout, {Phase::Cleanup, Phase::Prepare});
}

}  // namespace rewrite
