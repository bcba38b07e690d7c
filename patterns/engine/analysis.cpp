// The part of `Interpreter` that finds the facts of analyses, and keeps them with the graph.
#include "ir/order.hpp"
#include "patterns/engine/interpreter.hpp"

namespace rewrite {
namespace {

/// From this depth of calls on, facts are found from the inputs down, so that the stack doesn't grow with the graph.
constexpr int kDeepestRecursion = 48;

}  // namespace

Attr Interpreter::fact_of(const Function& analysis, const Attr& subject) {
  Graph& graph = builder_.graph;
  if (!subject.is_value()) throw error("`{}` takes a tensor, but this is {}", analysis.name, describe(graph, subject));
  const ValueId value = subject.value();
  if (graph.producer(value) >= first_built_)
    throw error("an analysis can ask `{}` only about what its tensor is computed from", analysis.name);
  sight_.went_outside = true;
  Facts& facts = graph.facts();
  if (facts.find(graph, &analysis, value) == nullptr && depth_ >= kDeepestRecursion) {
    const auto is_covered = [&](ValueId each) {
      const Facts::Entry* entry = facts.find(graph, &analysis, each);
      return entry != nullptr && entry->covers_cone;
    };
    for (const NodeId node : cone_of(graph, {&value, 1}, is_covered)) {
      for (const ValueId result : graph.results(node)) entry_of(analysis, result).covers_cone = true;
    }
  }
  const Facts::Entry& entry = entry_of(analysis, value);
  if (!entry.is_settled) {
    throw error("`{}` of a tensor depends on itself", analysis.name).with_help("ask only about the tensor's operands");
  }
  if (entry.failure) std::rethrow_exception(entry.failure);
  return entry.fact;
}

Facts::Entry& Interpreter::entry_of(const Function& analysis, ValueId value) {
  Graph& graph = builder_.graph;
  if (Facts::Entry* known = graph.facts().find(graph, &analysis, value)) return *known;
  Facts::Entry entry = graph.facts().add(graph, &analysis, value);
  Interpreter inner(builder_);
  inner.depth_ = depth_ + 1;
  inner.first_built_ = graph.next_node();
  try {
    entry.fact = inner.first_case(analysis, value);
  } catch (const Error&) {
    entry.failure = std::current_exception();
  } catch (const MissSignal&) {
    entry.failure = std::current_exception();
  }
  // What it built would count as readers, but only for the first rule that asks.
  for (NodeId node = graph.next_node(); node.index-- > inner.first_built_.index;) {
    if (graph.is_live(node)) graph.erase(node);
  }
  entry.is_settled = true;
  return *graph.facts().find(graph, &analysis, value) = std::move(entry);
}

Attr Interpreter::first_case(const Function& analysis, ValueId value) {
  for (const Function& each : analysis.cases) {
    std::vector<Attr> frame(each.slots);
    frame.front() = value;
    Choices choices;
    do {
      int passed = 0;
      if (!Matcher(*this, frame, choices, nullptr, nullptr).matches(each.pattern.value(), value) ||
          run_clauses(each, frame, passed) != nullptr) {
        continue;
      }
      const std::optional<Attr> fact = converted(evaluate_result(each, frame), analysis.result_type.value());
      if (!fact) throw error("this must be {}", to_string(*analysis.result_type)).at(each.result.span);
      return fact->map_values([&](ValueId held) {
        if (graph().producer(held) < first_built_) return held;
        throw error("a fact can't be a tensor that its analysis built").at(each.result.span);
      });
    } while (retry(choices, each.pattern.value()));
  }
  throw error("no case of `{}` fits", analysis.name);
}

}  // namespace rewrite
