#include "passes/partition.hpp"

#include <algorithm>

#include "ir/copier.hpp"
#include "ir/eval/fold.hpp"
#include "ir/order.hpp"
#include "passes/delegate_graph.hpp"
#include "passes/recovery.hpp"
#include "passes/sample_values.hpp"
#include "passes/switchboard.hpp"

namespace rewrite {
namespace {

/// A delegate with the call that it needs; `interface.graph` has moved into `delegate`.
struct BuiltDelegate {
  DelegateGraph interface;
  Delegate delegate;
};

class Partitioner {
 public:
  Partitioner(Graph& graph, const Target& target, const Engine& engine, const PartitionOptions& options)
      : graph_(graph),
        target_(target),
        engine_(engine),
        options_(options),
        lowerer_(target, engine),
        how_{options.last_phase, options.early_cleanups},
        builder_(target, engine, lowerer_, how_),
        sample_(graph, options.sample),
        placement_(graph, lowerer_, [this](NodeId node) { return objection(node); }),
        recovery_(graph, target, placement_, how_, std::bind_front(&Partitioner::rejection_of, this)) {}

  Partitioned run() {
    do {
      placement_.update();
    } while (!build_delegates());
    return {options_.assembles ? assemble() : Program(), host_ops(), recovery_.notes()};
  }

 private:
  std::optional<Rejection> objection(NodeId node) {
    const std::optional<Rejection> veto = options_.veto ? options_.veto(graph_, node) : std::nullopt;
    return veto ? veto : soft_objection(node);
  }

  std::optional<Rejection> soft_objection(NodeId node) {
    if (!options_.is_judged_softly || !options_.is_judged_softly(graph_, node)) return std::nullopt;
    std::optional<Rejection> broken = target_.broken_soft_limit(graph_, node);
    held_back_[node] = broken.has_value();
    return broken;
  }

  /// Nothing, unless it can take the place of the graph that `interface` was made for.
  std::optional<DelegateForm> rebuild(std::span<const NodeId> group, const DelegateGraph& interface,
                                      const Switches& switches) {
    Switchboard board(engine_, target_.tries, switches);
    DelegateOptions how = how_;
    how.admits = std::bind_front(&Switchboard::admit, &board);
    std::variant<DelegateGraph, Rejection> outcome =
        DelegateBuilder(target_, board.engine(), lowerer_, how).build(graph_, placement_, group, group);
    DelegateGraph* other = std::get_if<DelegateGraph>(&outcome);
    if (other == nullptr || other->arguments != interface.arguments || other->results != interface.results)
      return std::nullopt;
    return DelegateForm{std::move(other->graph), switches, board.applied()};
  }

  /// Of some units of a group. Only a whole group has its form chosen.
  std::variant<BuiltDelegate, Rejection> build(std::span<const NodeId> group, std::span<const NodeId> units,
                                               bool chooses_form) {
    std::variant<DelegateGraph, Rejection> outcome = builder_.build(graph_, placement_, group, units);
    DelegateGraph* interface = std::get_if<DelegateGraph>(&outcome);
    if (interface == nullptr) return std::get<Rejection>(std::move(outcome));
    Delegate delegate{target_.backend, std::move(interface->graph), {}, target_.specs};
    if (!delegate.graph.outputs().empty()) {
      const RealInputs real = [&] { return sample_.of(interface->arguments); };
      if (options_.choose_form && chooses_form)
        options_.choose_form(delegate, real,
                             [&](const Switches& switches) { return rebuild(group, *interface, switches); });
      if (std::optional<Rejection> refusal =
              options_.build_payload ? options_.build_payload(delegate, real) : std::nullopt)
        return std::move(*refusal);
    }
    return BuiltDelegate{std::move(*interface), std::move(delegate)};
  }

  /// Returns false if the placement has changed, or the way to build a group.
  bool build_delegates() {
    built_.clear();
    bool all_built = true;
    for (const std::vector<NodeId>& group : placement_.groups()) {
      std::variant<BuiltDelegate, Rejection> outcome = build(group, group, true);
      if (const Rejection* why = std::get_if<Rejection>(&outcome)) {
        recovery_.recover(group, *why);
        all_built = false;
      } else if (options_.assembles) {
        built_.push_back(std::get<BuiltDelegate>(std::move(outcome)));
      }
    }
    return all_built;
  }

  std::optional<Rejection> rejection_of(std::span<const NodeId> group, std::span<const NodeId> units) {
    const std::variant<BuiltDelegate, Rejection> outcome = build(group, units, false);
    const Rejection* why = std::get_if<Rejection>(&outcome);
    return why != nullptr ? std::optional(*why) : std::nullopt;
  }

  void add_call(Program& program, GraphCopier& copier, BuiltDelegate built) const {
    const Graph& callee = built.delegate.graph;
    NodeId call;
    if (!callee.outputs().empty()) {
      std::vector<ValueId> arguments;
      arguments.reserve(built.interface.arguments.size());
      for (const ValueId argument : built.interface.arguments) arguments.push_back(copier[argument]);
      call = program.main.add(builtin_op("delegate"), {options_.first_delegate + program.delegates.size(), arguments},
                              callee.output_types());
      program.delegates.push_back(std::move(built.delegate));
    }
    for (const DelegateGraph::Result& result : built.interface.results) {
      copier.map(result.original,
                 result.passed_through ? copier[result.passed_through] : program.main.result(call, result.output));
    }
  }

  Program assemble() {
    // The outputs go last, in their own order.
    std::vector<std::vector<NodeId>> by_level(built_.size() + 2);
    for (const NodeId node : placement_.order()) {
      if (placement_.is_on_host(node))
        (graph_.result_count(node) == 0 ? by_level.back() : by_level[placement_.level(node)]).push_back(node);
    }
    Program program{Graph::related_to(graph_)};
    program.delegates.reserve(built_.size());
    GraphCopier copier(graph_, program.main);
    for (std::size_t level = 0; level < by_level.size(); ++level) {
      for (const NodeId node : by_level[level]) copier.copy(node);
      if (level < built_.size()) add_call(program, copier, std::move(built_[level]));
    }
    program.main.erase_unused();
    return program;
  }

  [[nodiscard]] bool casts_bool(NodeId node) const {
    return graph_.op(node).name == "cast" && (graph_.type(graph_.result(node)).dtype() == DType::Bool ||
                                              graph_.type(graph_.operands(node).front()).dtype() == DType::Bool);
  }

  /// A limit knows which dtype broke it. Where rules failed, one of the op's own that the target can't hold is blamed.
  [[nodiscard]] std::optional<DType> dtype_at_fault(NodeId node, const Rejection& why) const {
    using enum Rejection::Cause;
    if (why.cause != NoRule && why.cause != Guard && why.cause != BadRule) return why.dtype;
    std::vector<ValueId> values(graph_.operands(node).begin(), graph_.operands(node).end());
    if (graph_.op(node).has(Trait::Pointwise) && !is_float(graph_.type(graph_.result(node)).dtype()))
      values.push_back(graph_.result(node));
    for (const ValueId value : values) {
      if (is_static(graph_, value) || graph_.op(graph_.producer(value)).has(Trait::Dequantizes)) continue;
      const DType dtype = graph_.type(value).dtype();
      // Rules for integers start from floats, so floats are to blame only if such a rule said so.
      const bool may_be_quantized = is_float(dtype) && dtype != DType::F64;
      if ((why.cause == Guard || !may_be_quantized) && !target_.holds(graph_, dtype)) return dtype;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<HostOp> host_ops() const {
    IdMap<OriginId, bool> is_delegated;
    for (const std::vector<NodeId>& group : placement_.groups()) {
      for (const NodeId node : group) is_delegated[graph_.origin_id(node)] = true;
    }
    std::vector<HostOp> ops;
    for (const NodeId node : placement_.order()) {
      const Rejection* why = placement_.rejection(node);
      if (!placement_.is_on_host(node) || why == nullptr || (graph_.op(node).has(Trait::Idle) && !held_back_.get(node)))
        continue;
      if (graph_.op(node).has(Trait::HasRegions)) continue;
      // Like a quantize, the cast around a widened bool only converts at the edge.
      if (casts_bool(node) && is_delegated.get(graph_.origin_id(node))) continue;
      ops.push_back(
          {&graph_.op(node), graph_.origin_id(node), *why, is_float(graph_.type(graph_.result(node)).dtype())});
      ops.back().why.dtype = dtype_at_fault(node, *why);
    }
    return ops;
  }

  Graph& graph_;
  const Target& target_;
  const Engine& engine_;
  const PartitionOptions& options_;
  Lowerer lowerer_;
  DelegateOptions how_;
  DelegateBuilder builder_;
  SampleValues sample_;
  Placement placement_;
  Recovery recovery_;
  IdMap<NodeId, bool> held_back_;
  std::vector<BuiltDelegate> built_;
};

}  // namespace

Partitioned partition(Graph graph, const Target& target, const Engine& engine, const PartitionOptions& options) {
  return Partitioner(graph, target, engine, options).run();
}

}  // namespace rewrite
