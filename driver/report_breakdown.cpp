// The part of the report that goes module by module and step by step.
#include <algorithm>
#include <set>
#include <unordered_map>

#include "driver/report.hpp"
#include "driver/work.hpp"
#include "ir/order.hpp"
#include "ir/regions.hpp"

namespace rewrite {
namespace {

using Step = Report::Step;

template <typename T>
void add_once(std::vector<T>& items, const T& item) {
  if (std::find(items.rbegin(), items.rend(), item) == items.rend()) items.push_back(item);
}

/// Fills in the modules and the steps, in the order in which the program runs.
class Breakdown {
 public:
  Breakdown(Report& report, const Outcome& outcome) : report_(report), outcome_(outcome) {}

  void run() {
    const Graph& main = outcome_.compiled.program.main;
    Walk walk{main, Step::Kind::Host};
    for (const Input& input : main.inputs())
      walk.steps[input.value] = add_step({Step::Kind::Input, 0, {.name = input.name}}, {});
    visit_host(walk);
    std::size_t returned = 0;
    for (const Output& output : main.outputs()) {
      Step step{Step::Kind::Output};
      step.origin.name = output.updates ? main.inputs()[*output.updates].name : report_.outputs.at(returned++).name;
      if (const StepId source = walk.steps.get(main.value_of(output))) step.reads.push_back(source.index);
      add_step(std::move(step), {});
    }
    if (const std::optional<Accuracy>& accuracy = outcome_.compiled.accuracy) add_errors(main, *accuracy);
  }

 private:
  using StepId = Id<Step>;

  /// The state of going through one graph.
  struct Walk {
    const Graph& graph;
    Step::Kind kind;
    std::size_t delegate = 0;
    IdMap<ValueId, StepId> steps;
    IdMap<ValueId, bool> is_weighed;
  };

  /// None for a conversion at the edge of a delegate, or its module would seem to run on the host.
  static OriginId owner_of(const Graph& graph, NodeId node) {
    const auto is_call = [&](NodeId other) { return graph.op(other).name == "delegate"; };
    const bool is_at_edge = scale_of(graph, node) && (is_call(graph.producer(graph.operands(node).front())) ||
                                                      graph.any_user(graph.result(node), is_call));
    return is_at_edge ? OriginId() : graph.origin_id(node);
  }

  static Origin origin_of(const Graph& graph, NodeId node) {
    const OriginId owner = owner_of(graph, node);
    return owner ? graph.origin(owner) : Origin{graph.op(node).name};
  }

  Report::Module& module_named(const std::string& name) {
    const auto [entry, is_new] = modules_.try_emplace(name, report_.modules.size());
    if (is_new) report_.modules.push_back({name});
    return report_.modules[entry->second];
  }

  StepId add_step(Step step, OriginId origin) {
    report_.steps.push_back(std::move(step));
    step_origins_.push_back(origin);
    return {static_cast<std::uint32_t>(report_.steps.size() - 1)};
  }

  /// Whether its one reader was made for the same op, as when an operand of a sum is rescaled.
  static bool only_prepares(const Graph& graph, NodeId node) {
    if (graph.result_count(node) != 1 || !graph.has_one_use(graph.result(node))) return false;
    return graph.any_user(graph.result(node), [&](NodeId user) {
      return !graph.op(user).has(Trait::Structural) && owner_of(graph, user) == owner_of(graph, node);
    });
  }

  /// A node may join only the latest step that it reads, so that no step reads a later one.
  StepId step_for(const Walk& walk, NodeId node) {
    std::set<std::size_t> reads;
    for (const ValueId operand : walk.graph.operands(node)) {
      if (const StepId source = walk.steps.get(operand)) reads.insert(source.index);
    }
    const bool is_passed_over =
        walk.graph.op(node).has(Trait::Structural) || (reads.size() < 2 && only_prepares(walk.graph, node));
    if (!reads.empty()) {
      const StepId latest{static_cast<std::uint32_t>(*reads.rbegin())};
      Step& step = report_.steps[latest.index];
      if (is_passed_over) return latest;
      if (step.kind == walk.kind && step.delegate == walk.delegate &&
          step_origins_[latest.index] == owner_of(walk.graph, node)) {
        reads.erase(latest.index);
        for (const std::size_t read : reads) add_once(step.reads, read);
        return latest;
      }
    }
    if (is_passed_over) return {};
    return add_step({walk.kind, walk.delegate, origin_of(walk.graph, node), {reads.begin(), reads.end()}},
                    owner_of(walk.graph, node));
  }

  void visit(Walk& walk, NodeId node) {
    const Graph& graph = walk.graph;
    if (graph.op(node).has(Trait::Pinned) || graph.op(node).name == "const") return;
    const StepId step = step_for(walk, node);
    for (const ValueId result : graph.results(node)) walk.steps[result] = step;

    const Origin origin = origin_of(graph, node);
    Report::Module& module = module_named(origin.module);
    add_once(module.ops, origin.op);
    module.macs += macs_of(graph, node);
    if (walk.kind == Step::Kind::Delegate) add_once(module.delegates, walk.delegate);
    module.on_host |= walk.kind == Step::Kind::Host && !graph.op(node).has(Trait::Structural);
    for (const ValueId operand : graph.operands(node)) {
      const Tensor* constant = graph.constant(operand);
      if (constant == nullptr || walk.is_weighed.get(operand)) continue;
      walk.is_weighed[operand] = true;
      module.weight_bytes += static_cast<std::int64_t>(constant->bytes().size());
    }
  }

  void visit_host(Walk& walk) {
    for (const NodeId node : topological_order(walk.graph)) {
      if (walk.graph.op(node).name == "delegate") {
        visit_call(walk, node);
      } else if (walk.graph.op(node).has(Trait::HasRegions)) {
        visit_regions(walk, node);
      } else {
        visit(walk, node);
      }
    }
  }

  /// The op is a step that reads what its regions give.
  void visit_regions(Walk& outer, NodeId node) {
    std::set<std::size_t> reads;
    const auto read = [&](StepId step) {
      if (step) reads.insert(step.index);
    };
    read(outer.steps.get(outer.graph.operands(node).front()));
    for (const Graph* region : regions_of(outer.graph, node)) {
      Walk walk{*region, Step::Kind::Host};
      const std::span<const ValueId> operands = outer.graph.operands(node).last(region->inputs().size());
      for (std::size_t i = 0; i < operands.size(); ++i)
        walk.steps[region->inputs()[i].value] = outer.steps.get(operands[i]);
      visit_host(walk);
      for (const Output& output : region->outputs()) read(walk.steps.get(region->value_of(output)));
    }
    const StepId step = add_step({Step::Kind::Host, 0, origin_of(outer.graph, node), {reads.begin(), reads.end()}}, {});
    for (const ValueId result : outer.graph.results(node)) outer.steps[result] = step;
  }

  void visit_call(Walk& caller, NodeId call) {
    const auto index = static_cast<std::size_t>(caller.graph.argument(call, "index").integer());
    const Delegate& delegate = outcome_.compiled.program.delegates[index];
    const Graph& graph = delegate.graph;
    Walk walk{graph, Step::Kind::Delegate, index};
    for (std::size_t i = 0; i < graph.inputs().size(); ++i)
      walk.steps[graph.inputs()[i].value] = caller.steps.get(caller.graph.operands(call)[i]);
    for (const NodeId node : topological_order(graph)) visit(walk, node);
    for (std::size_t i = 0; i < graph.outputs().size(); ++i)
      caller.steps[caller.graph.result(call, i)] = walk.steps.get(graph.value_of(graph.outputs()[i]));
    if (const std::optional<Costs>& costs = outcome_.payloads.of(delegate).costs) add_costs(graph, index, *costs);
  }

  void add_costs(const Graph& graph, std::size_t delegate, const Costs& costs) {
    const std::vector<NodeId> nodes = outcome_.payloads.backend().nodes_in_file(graph);
    for (const Costs::Layer& layer : costs.layers) {
      if (layer.op >= nodes.size()) continue;
      Report::Module& module = module_named(origin_of(graph, nodes[layer.op]).module);
      module.cycles = module.cycles.value_or(0) + layer.cycles;
      if (layer.sram_bytes > 0) report_.live_memory.push_back({delegate, module.name, layer.sram_bytes});
    }
  }

  /// A module has the figures of its worst layer.
  void add_errors(const Graph& main, const Accuracy& accuracy) {
    for (const LayerAccuracy& layer : accuracy.layers) {
      Report::Module& module = module_named(layer.origin ? main.origin(layer.origin).module : "");
      if (layer.origin) add_once(module.ops, main.origin(layer.origin).op);
      module.snr_db = std::min(module.snr_db.value_or(layer.snr_db), layer.snr_db);
      module.alone_snr_db = std::min(module.alone_snr_db.value_or(layer.alone_snr_db), layer.alone_snr_db);
    }
  }

  Report& report_;
  const Outcome& outcome_;
  std::unordered_map<std::string, std::size_t> modules_;
  std::vector<OriginId> step_origins_;
};

}  // namespace

void add_breakdown(Report& report, const Outcome& outcome) { Breakdown(report, outcome).run(); }

}  // namespace rewrite
