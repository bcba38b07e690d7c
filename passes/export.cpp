#include "passes/export.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <range/v3/view/reverse.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/framework.hpp"
#include "ir/order.hpp"
#include "ir/regions.hpp"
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

/// A subgraph has no weights of its own in PyTorch, so they become further operands.
void lift_constants(Graph& graph, NodeId node) {
  std::vector<Attr> arguments = graph.arguments(node);
  std::vector<Attr> fixed = arguments.back().list();
  std::map<std::pair<const Graph*, ValueId>, std::size_t> places;  // among the new operands
  std::vector<Type> lifted;
  for (const Graph* region : regions_of(graph, node)) {
    for (const NodeId each : topological_order(*region)) {
      const Tensor* contents = region->result_count(each) == 1 ? region->constant(region->result(each)) : nullptr;
      if (contents == nullptr || !places.try_emplace({region, region->result(each)}, lifted.size()).second) continue;
      graph.set_provenance(region->origin_id(each));
      fixed.emplace_back(graph.add_constant(*contents));
      lifted.push_back(contents->type());
    }
  }
  for (Attr& argument : arguments) {
    if (!argument.is_region()) continue;
    Graph region = argument.region();
    std::vector<ValueId> inputs;
    inputs.reserve(lifted.size());
    for (const Type type : lifted) inputs.push_back(region.add_input(fmt::format("w{}", inputs.size()), type));
    for (const auto& [constant, place] : places) {
      if (constant.first == &argument.region()) region.replace_uses(constant.second, inputs[place]);
    }
    region.erase_unused();
    argument = as_region(std::move(region));
  }
  arguments.back() = fixed;
  graph.set_provenance(graph.origin_id(node));
  replace_node(graph, node, graph.results(graph.add(graph.op(node), std::move(arguments))));
}

/// PyTorch traces control flow only if nothing that goes in or out of it shares memory, and if both branches, and all
/// turns of a loop, give the same strides.
class FlowEdges {
 public:
  FlowEdges(Graph& graph, const OpTable& ops) : graph_(graph), ops_(ops) {}

  void separate_results() {
    for (const Input& input : graph_.inputs()) owners_.insert(input.value);
    for (const Output& output : graph_.outputs()) separate(output.node, 0, true);
  }

  void separate_operands(NodeId node) {
    const std::size_t own = graph_.operands(node).size() - graph_.arguments(node).back().list().size();
    const bool is_loop = graph_.op(node).name != "flow.cond";
    for (std::size_t i = 0; i < graph_.operands(node).size(); ++i) separate(node, i, is_loop && i < own);
  }

 private:
  void separate(NodeId node, std::size_t position, bool needs_row_major) {
    const ValueId value = graph_.operands(node)[position];
    const bool is_shared = graph_.constant(owner_of(graph_, value)) != nullptr && graph_.op(node).has(Trait::Pinned);
    if (!owners_.insert(owner_of(graph_, value)).second || is_shared)
      interpose(graph_, node, position, *ops_.find("aten.clone"));
    if (needs_row_major && graph_.type(value).rank() > 0)
      interpose(graph_, node, position, *ops_.find("aten.contiguous"));
  }

  Graph& graph_;
  const OpTable& ops_;
  std::set<ValueId> owners_;
};

/// The test of a loop must give a tensor of rank 0.
void prepare_flow(Graph& graph, const OpTable& ops) {
  for (const NodeId node : nodes_with_regions(graph)) {
    std::vector<Attr> arguments = graph.arguments(node);
    for (auto&& [param, argument] : ranges::views::zip(graph.op(node).params, arguments)) {
      if (!argument.is_region()) continue;
      Graph region = argument.region();
      if (const ValueId first = region.value_of(region.outputs().front());
          param.name == "test" && region.type(first).rank() > 0)
        region.set_operand(region.outputs().front().node, 0, region.apply(*ops.find("aten.reshape"), {first, Shape()}));
      FlowEdges(region, ops).separate_results();
      argument = as_region(std::move(region));
    }
    graph.set_provenance(graph.origin_id(node));
    const NodeId changed = graph.add(graph.op(node), std::move(arguments));
    replace_node(graph, node, graph.results(changed));
    lift_constants(graph, changed);
  }
  for (const NodeId node : nodes_with_regions(graph)) FlowEdges(graph, ops).separate_operands(node);
}

}  // namespace

bool CustomOpKeeper::is_needed_for(const Library& library) {
  return std::ranges::any_of(library.rule_outlines(), [](const Rule* rule) { return defines_custom_op(*rule); });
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
  apply_throughout(graph, [&](Graph& each) {
    const std::vector<NodeId> order = topological_order(each);
    for (const NodeId node : order | ranges::views::reverse) {
      if (!each.is_live(node) || each.op(node).has(Trait::Pinned) || each.op(node).has(Trait::HasRegions)) continue;
      if (const std::optional<Rejection> why = lowerer.lower_in_place(each, node)) {
        throw error("{} can't be written as PyTorch ops: {}", describe(each, node), why->reason)
            .with_help("add a rule for it under `phase export`, and pass that with --rules");
      }
    }
    give_custom_ops_contiguous_operands(each, *library.ops().find("aten.contiguous"));
    prepare_flow(each, library.ops());
  });
  give_outputs_their_own_memory(graph, *library.ops().find("aten.clone"));
  graph.set_provenance({});
}

}  // namespace rewrite
