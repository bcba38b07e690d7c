#include "passes/control_flow.hpp"

#include <algorithm>

#include <range/v3/view/enumerate.hpp>

#include "ir/copier.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/eval/flow.hpp"
#include "ir/eval/fold.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/regions.hpp"

namespace rewrite {
namespace {

/// An unrolled loop is one delegate, with no trip to the host between its turns. Past these, the commands that it adds
/// to the program outweigh that.
constexpr std::size_t kMostUnrolledOps = 1024;
constexpr std::size_t kMostUnrolledTurns = 64;
constexpr std::int64_t kMostElementsInBookkeeping = 16;
constexpr std::size_t kMostSamplesOfRegion = 256;
constexpr std::string_view kStepping = "the steps of a scan";

using ValueIds = std::vector<ValueId>;

ValueIds joined_values(ValueIds first, const ValueIds& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

ValueIds list_of(const Graph& graph, NodeId node, std::string_view name) { return graph.argument(node, name).values(); }

/// The region stays alive as long as the graph, whose prototypes hold it.
const Graph& region_named(const Graph& graph, NodeId node, std::string_view name) {
  return graph.argument(node, name).region();
}

/// Counters become constants as it goes, so that the next test can be decided.
ValueIds inline_and_count(Graph& graph, const Graph& region, const ValueIds& arguments) {
  const NodeId first = graph.next_node();
  ValueIds results = inline_graph(graph, region, arguments);
  for (ValueId& result : results) {
    const std::vector<NodeId> cone = cone_since(graph, {&result, 1}, first);
    const auto is_known = [&](NodeId node) {
      return !graph.op(node).has(Trait::HasRegions) && can_evaluate(graph.op(node)) &&
             std::ranges::all_of(graph.operands(node), [&](ValueId operand) {
               return graph.producer(operand) >= first || is_constant(graph, operand);
             });
    };
    const auto needs_no_input = [&](NodeId node) { return is_constant(graph, graph.result(node)) || is_known(node); };
    if (!cone.empty() && graph.type(result).size() <= kMostElementsInBookkeeping &&
        std::ranges::all_of(cone, needs_no_input))
      result = graph.add_constant(evaluate_constant(graph, result));
  }
  return results;
}

std::optional<bool> known_flag(const Graph& graph, ValueId flag) {
  return is_constant(graph, flag) ? std::optional(first_element(graph, flag).boolean()) : std::nullopt;
}

std::size_t most_turns_to_unroll(const Graph& body) {
  std::size_t ops = 0;
  for (const Graph* each : with_all_regions(body)) {
    ops += std::ranges::count_if(topological_order(*each),
                                 [&](NodeId node) { return !each->op(node).has(Trait::Structural); });
  }
  return std::clamp<std::size_t>(kMostUnrolledOps / (ops + 1), 1, kMostUnrolledTurns);
}

std::optional<ValueIds> taken_branch(Graph& graph, NodeId node) {
  const std::optional<bool> holds = known_flag(graph, graph.operands(node).front());
  if (!holds) return std::nullopt;
  return inline_graph(graph, region_named(graph, node, *holds ? "then" : "otherwise"), list_of(graph, node, "fixed"));
}

std::optional<ValueIds> unrolled_while(Graph& graph, NodeId node) {
  const Graph& test = region_named(graph, node, "test");
  const Graph& body = region_named(graph, node, "body");
  const ValueIds fixed = list_of(graph, node, "fixed");
  const std::size_t most_turns = most_turns_to_unroll(body);
  ValueIds carried = list_of(graph, node, "carried");
  for (std::size_t turns = 0;; ++turns) {
    const ValueIds arguments = joined_values(carried, fixed);
    const std::optional<bool> goes_on = known_flag(graph, inline_and_count(graph, test, arguments).front());
    if (goes_on == false) return carried;
    if (!goes_on || turns == most_turns) return std::nullopt;
    carried = inline_and_count(graph, body, arguments);
  }
}

Shape shape_of_row(Type rows) { return {rows.shape().begin() + 1, rows.shape().end()}; }

ValueId as_one_row(Graph& graph, ValueId value) {
  Shape shape = graph.type(value).shape();
  shape.insert(shape.begin(), 1);
  return graph.apply(builtin_op("view"), {value, shape});
}

ValueIds unrolled_scan(Graph& graph, NodeId node, std::int64_t turns) {
  ValueIds carried = list_of(graph, node, "carried");
  std::vector<ValueIds> stacks(graph.result_count(node) - carried.size());
  for (std::int64_t turn = 0; turn < turns; ++turn) {
    ValueIds arguments = carried;
    for (const ValueId rows : list_of(graph, node, "scanned")) {
      const ValueId row = graph.apply(builtin_op("slice"), {rows, 0, turn, turn + 1});
      arguments.push_back(graph.apply(builtin_op("view"), {row, shape_of_row(graph.type(rows))}));
    }
    const ValueIds given = inline_and_count(graph, region_named(graph, node, "body"),
                                            joined_values(arguments, list_of(graph, node, "fixed")));
    std::copy_n(given.begin(), carried.size(), carried.begin());
    for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(as_one_row(graph, given[carried.size() + i]));
  }
  for (const ValueIds& rows : stacks) carried.push_back(graph.apply(builtin_op("concat"), {rows, 0}));
  return carried;
}

/// A region with an input for each of these values.
Graph region_taking(const Graph& outer, const ValueIds& values, ValueIds& inputs) {
  Graph region = Graph::related_to(outer);
  inputs.clear();
  for (const ValueId value : values)
    inputs.push_back(region.add_input(fmt::format("x{}", inputs.size()), outer.type(value)));
  return region;
}

/// The loop carries the scan's results, and last a counter.
ValueIds scan_as_while(Graph& graph, NodeId node, std::int64_t turns) {
  const Type counter(turns <= INT32_MAX ? DType::I32 : DType::I64, {1});  // not every host has 64 bits
  ValueIds carried = list_of(graph, node, "carried");
  const std::size_t own = carried.size();
  const OriginId stepping = graph.add_origin({std::string(kStepping)});
  graph.set_provenance(stepping);
  for (std::size_t i = own; i < graph.result_count(node); ++i) {
    const Type stack = graph.type(graph.result(node, i));
    carried.push_back(graph.apply(builtin_op("fill"), {stack.shape(), 0, stack.dtype()}));
  }
  if (turns == 0) return carried;
  carried.push_back(graph.add_constant(Tensor::filled(counter, 0)));
  const ValueIds scanned = list_of(graph, node, "scanned");
  const ValueIds captured = joined_values(scanned, list_of(graph, node, "fixed"));

  ValueIds inputs;
  Graph test = region_taking(graph, carried, inputs);
  test.set_provenance(stepping);
  test.add_output(
      test.apply(builtin_op("greater"), {test.add_constant(Tensor::filled(counter, turns)), inputs.back()}));

  Graph body = region_taking(graph, joined_values(carried, captured), inputs);
  body.set_provenance(stepping);
  const ValueId turn = inputs[carried.size() - 1];
  ValueIds arguments(inputs.begin(), inputs.begin() + std::ptrdiff_t(own));
  for (const ValueId value : std::span(inputs).subspan(carried.size())) arguments.push_back(value);
  for (ValueId& rows : std::span(arguments).subspan(own, scanned.size())) {
    const Shape shape = shape_of_row(body.type(rows));
    rows = body.apply(builtin_op("view"), {body.apply(builtin_op("take"), {rows, turn, 0}), shape});
  }
  const ValueIds given = inline_graph(body, region_named(graph, node, "body"), arguments);
  for (const auto& [i, value] : ranges::views::enumerate(given))
    body.add_output(i < own ? value : body.apply(builtin_op("put"), {inputs[i], turn, as_one_row(body, value), 0}));
  body.add_output(body.apply(builtin_op("add"), {turn, body.add_constant(Tensor::filled(counter, 1))}));
  graph.set_provenance(graph.origin_id(node));
  return graph.results(add_while(graph, {std::move(test)}, {std::move(body), captured}, carried));
}

std::optional<ValueIds> resolved(Graph& graph, NodeId node) {
  if (graph.op(node).name == "flow.cond") return taken_branch(graph, node);
  if (graph.op(node).name == "flow.while") return unrolled_while(graph, node);
  const std::int64_t turns = graph.type(list_of(graph, node, "scanned").front()).dim(0);
  const bool is_short = std::cmp_less_equal(turns, most_turns_to_unroll(region_named(graph, node, "body")));
  return turns > 0 && is_short ? unrolled_scan(graph, node, turns) : scan_as_while(graph, node, turns);
}

/// The node that turns the value into codes, if that is all that happens to it.
NodeId only_conversion_of(const Graph& graph, ValueId value) {
  const NodeId user = graph.has_one_use(value) ? graph.users(value).front() : NodeId();
  return user && graph.op(user).name == "quantize" ? user : NodeId();
}

/// `conversions` has a node of the outer graph, or no id, for each of the region's outputs.
Closure closed(const Graph& outer, const Graph& region, const ValueIds& fixed, const std::vector<NodeId>& conversions) {
  Closure closure{Graph::related_to(outer)};
  Graph& graph = closure.graph;
  const std::size_t own = region.inputs().size() - fixed.size();
  ValueIds arguments;
  for (const Input& input : std::span(region.inputs()).first(own))
    arguments.push_back(graph.add_input(input.name, region.type(input.value)));

  ValueIds read;
  IdMap<ValueId, bool> is_scanned;  // converting it inside would do so for all rows at each turn
  for (const auto& [i, value] : ranges::views::enumerate(fixed)) {
    const ValueId input = region.inputs()[own + i].value;
    if (region.is_used(input)) read.push_back(value);
    if (region.any_user(input, [&](NodeId user) { return is_stepping(region, region.origin_id(user)); }))
      is_scanned[value] = true;
  }
  const auto is_captured = [&](ValueId value) {
    return is_scanned.get(value) || (!is_static(outer, value) && outer.op(outer.producer(value)).name != "dequantize");
  };
  GraphCopier copier(outer, graph);
  const auto capture = [&](ValueId value) {
    if (!is_captured(value) || copier[value]) return;
    copier.map(value, graph.add_input(fmt::format("x{}", graph.inputs().size()), outer.type(value)));
    closure.captured.push_back(value);
  };
  std::ranges::for_each(read, capture);
  const std::vector<NodeId> moved = cone_of(outer, read, is_captured);
  for (const NodeId node : moved) {
    if (!is_static(outer, outer.result(node))) std::ranges::for_each(outer.operands(node), capture);
    copier.copy(node);
  }
  for (const ValueId value : fixed) {
    const Type type = outer.type(value);
    arguments.push_back(copier[value] ? copier[value]
                                      : graph.apply(builtin_op("fill"), {type.shape(), 0, type.dtype()}));
  }
  const ValueIds results = inline_graph(graph, region, arguments);
  for (const auto& [i, result] : ranges::views::enumerate(results)) {
    const bool converts = i < conversions.size() && conversions[i];
    graph.add_output(converts ? graph.result(graph.add_copy(outer, conversions[i], {&result, 1})) : result);
  }
  graph.erase_unused();
  return closure;
}

void close_regions_of(Graph& graph, NodeId node) {
  const ValueIds fixed = list_of(graph, node, "fixed");
  const bool is_cond = graph.op(node).name == "flow.cond";
  std::vector<NodeId> conversions;
  for (const ValueId result : is_cond ? graph.results(node) : ValueIds())
    conversions.push_back(only_conversion_of(graph, result));
  std::vector<Closure> closures;
  for (const Graph* region : regions_of(graph, node)) closures.push_back(closed(graph, *region, fixed, conversions));

  graph.set_provenance(graph.origin_id(node));
  const NodeId added = is_cond ? add_cond(graph, graph.operands(node).front(), closures[0], closures[1])
                               : add_while(graph, closures[0], closures[1], list_of(graph, node, "carried"));
  graph.set_provenance({});
  for (std::size_t i = 0; i < graph.result_count(node); ++i) {
    const bool converts = is_cond && conversions[i];
    graph.replace_uses(converts ? graph.result(conversions[i]) : graph.result(node, i), graph.result(added, i));
  }
}

/// Keeps evenly spread ones of however many it is given.
class SampleKeeper {
 public:
  void add(std::span<const Tensor> inputs) {
    if (given_++ % stride_ != 0) return;
    kept_->emplace_back(inputs.begin(), inputs.end());
    if (kept_->size() < kMostSamplesOfRegion) return;
    for (std::size_t i = 1; 2 * i < kept_->size(); ++i) (*kept_)[i] = std::move((*kept_)[2 * i]);
    kept_->resize(kept_->size() / 2);
    stride_ *= 2;
  }
  [[nodiscard]] Samples samples() const {
    return {kept_->size(), [kept = kept_](std::size_t i) { return (*kept)[i]; }};
  }

 private:
  std::shared_ptr<std::vector<std::vector<Tensor>>> kept_ = std::make_shared<std::vector<std::vector<Tensor>>>();
  std::size_t given_ = 0;
  std::size_t stride_ = 1;
};

}  // namespace

bool resolve_control_flow(Graph& graph) {
  bool has_changed = false;
  const std::vector<NodeId> nodes = nodes_with_regions(graph);
  for (const NodeId node : nodes) {
    graph.set_provenance(graph.origin_id(node));
    if (const std::optional<ValueIds> results = resolved(graph, node)) {
      replace_node(graph, node, *results);
      has_changed = true;
    }
    graph.set_provenance({});
  }
  if (!nodes.empty()) graph.erase_unused();
  return has_changed;
}

void close_regions(Graph& graph) {
  const std::vector<NodeId> nodes = nodes_with_regions(graph);
  for (const NodeId node : nodes) {
    if (graph.op(node).name != "flow.scan") close_regions_of(graph, node);
  }
  if (!nodes.empty()) graph.erase_unused();
}

bool is_bookkeeping(const Graph& region) {
  return std::ranges::all_of(topological_order(region), [&](NodeId node) {
    const OpDef& op = region.op(node);
    const auto is_small = [](Type type) { return type.size() <= kMostElementsInBookkeeping; };
    return op.has(Trait::Structural) || (!op.has(Trait::Multiplies) && !op.has(Trait::HasRegions) &&
                                         std::ranges::all_of(region.operand_types(node), is_small));
  });
}

bool is_stepping(const Graph& graph, OriginId origin) { return origin && graph.origin(origin).op == kStepping; }

std::map<const Graph*, RegionSamples> samples_of_regions(const Graph& graph, const Samples& samples) {
  const std::vector<NodeId> nodes = nodes_with_regions(graph);
  IdMap<ValueId, bool> is_operand;
  for (const NodeId node : nodes) {
    for (const ValueId operand : graph.operands(node)) is_operand[operand] = true;
  }
  std::map<const Graph*, SampleKeeper> reached;
  std::map<const Graph*, SampleKeeper> offered;
  for (std::size_t index = 0; index < samples.count && !nodes.empty(); ++index) {
    IdMap<ValueId, Tensor> contents;
    (void)evaluate(graph, samples.at(index), [&](ValueId value, const Tensor& tensor) {
      if (is_operand.get(value)) contents[value] = tensor;
    });
    for (const NodeId node : nodes) {
      std::vector<Tensor> operands;
      for (const ValueId operand : graph.operands(node)) operands.push_back(contents.get(operand));
      for (const Graph* region : regions_of(graph, node))
        offered[region].add(std::span(operands).last(region->inputs().size()));
      (void)evaluate_flow(graph, node, operands, [&](const Graph& region, std::span<const Tensor> inputs) {
        reached[&region].add(inputs);
        return evaluate(region, inputs);
      });
    }
  }
  std::map<const Graph*, RegionSamples> found;
  for (const auto& [region, keeper] : offered) {
    const bool is_reached = reached.contains(region);
    found[region] = {(is_reached ? reached[region] : keeper).samples(), is_reached};
  }
  return found;
}

}  // namespace rewrite
