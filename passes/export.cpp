#include "passes/export.hpp"

#include <algorithm>
#include <set>

#include <range/v3/view/reverse.hpp>

#include "ir/framework.hpp"
#include "ir/order.hpp"
#include "passes/lowering.hpp"

namespace rewrite {
namespace {

bool defines_custom_op(const Rule& rule) { return rule.is_definition && rule.batch > 0 && is_custom(*rule.root); }

/// The rules of `host` go around the faults of ExecuTorch's kernels, so they take only what `export` leaves.
RuleSet export_rules(const Engine& engine) {
  std::vector<const Rule*> rules = rules_of(engine.library, {Phase::Export, Phase::Host}, engine.capabilities);
  return RuleSet(with_definitions(std::move(rules), engine.library, true));
}

Target pytorch_target(const OpTable& ops) {
  Target target;
  target.name = "PyTorch";
  for (const OpDef* op : ops.all()) {
    if (is_pytorch(*op)) target.accepted.insert(op);
  }
  return target;
}

/// Passes an operand through a PyTorch op of one argument.
void interpose(Graph& graph, NodeId node, std::size_t position, const OpDef& op) {
  const ValueId value = graph.operands(node)[position];
  graph.set_provenance(graph.origin_id(graph.producer(value)));
  graph.set_operand(node, position, graph.apply(op, {value}));
}

bool is_placeholder(const Graph& graph, ValueId value) {
  return graph.is_input(value) || graph.constant(value) != nullptr;
}

/// Our tensors are row-major, so `contiguous` was dropped on import. A user's kernel may rely on it.
void give_custom_ops_contiguous_operands(Graph& graph, const OpDef& contiguous) {
  for (const NodeId node : topological_order(graph)) {
    if (!is_custom(graph.op(node))) continue;
    for (std::size_t i = 0; i < graph.operands(node).size(); ++i) {
      const ValueId value = graph.operands(node)[i];
      if (!is_placeholder(graph, value) && !is_custom(graph.op(graph.producer(value))))
        interpose(graph, node, i, contiguous);
    }
  }
}

/// The value whose memory this one may share in PyTorch.
ValueId owner_of(const Graph& graph, ValueId value) {
  while (true) {
    const NodeId node = graph.producer(value);
    const bool may_view = graph.op(node).has(Trait::Aliases) || graph.op(node).has(Trait::MayAlias);
    if (!may_view || graph.operands(node).empty()) return value;
    const ValueId source = graph.operands(node).front();
    if (graph.type(source).dtype() != graph.type(value).dtype()) return value;
    value = source;
  }
}

/// PyTorch writes the updates one by one before it returns, and returns a buffer in place of its update. So no output
/// may share memory with an input, a weight or an update.
void give_outputs_their_own_memory(Graph& graph, const OpDef& clone) {
  std::vector<Output> outputs = graph.outputs();
  std::ranges::stable_partition(outputs, [](const Output& output) { return output.updates.has_value(); });
  std::set<ValueId> updates;
  for (const Output& output : outputs) {
    const ValueId owner = owner_of(graph, graph.value_of(output));
    if (is_placeholder(graph, owner) || updates.contains(owner)) interpose(graph, output.node, 0, clone);
    if (output.updates) updates.insert(owner);
  }
}

}  // namespace

bool CustomOpKeeper::is_needed_for(const Library& library) {
  return std::ranges::any_of(library.rule_heads(), [](const Rule* rule) { return defines_custom_op(*rule); });
}

bool CustomOpKeeper::permit(const Graph& graph, const Rewrite& rewrite) {
  return !defines_custom_op(rewrite.rule) && (next_ == nullptr || next_->permit(graph, rewrite));
}

bool CustomOpKeeper::wants_misses(const Rule& rule) const { return next_ != nullptr && next_->wants_misses(rule); }

void CustomOpKeeper::missed(const Graph& graph, const Rule& rule, NodeId node, const Miss& miss) {
  next_->missed(graph, rule, node, miss);
}

void lower_for_pytorch(Graph& graph, const Library& library, Watcher* watcher) {
  const Engine engine{library, {}, watcher};
  const Target target = pytorch_target(library.ops());
  Lowerer lowerer(target, engine, export_rules(engine));
  const std::vector<NodeId> order = topological_order(graph);
  for (const NodeId node : order | ranges::views::reverse) {
    if (!graph.is_live(node) || graph.op(node).has(Trait::Pinned)) continue;
    if (const std::optional<Rejection> why = lowerer.lower_in_place(graph, node)) {
      throw error("{} can't be written as PyTorch ops: {}", describe(graph, node), why->reason)
          .with_help("add a rule for it under `phase export`, and pass that with --rules");
    }
  }
  give_custom_ops_contiguous_operands(graph, *library.ops().find("aten.contiguous"));
  give_outputs_their_own_memory(graph, *library.ops().find("aten.clone"));
  graph.set_provenance({});
}

}  // namespace rewrite
