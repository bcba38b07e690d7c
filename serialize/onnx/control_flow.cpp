// `If`, `Loop` and `Scan`. A rule can't build a region, so these three have no definitions.
#include <algorithm>
#include <limits>

#include "ir/support/words.hpp"
#include "serialize/onnx/reader.hpp"

namespace rewrite::onnx {
namespace {

/// A loop with more rounds than this isn't unrolled, and can't gather its results.
constexpr std::int64_t kMostCountedRounds = 1 << 16;
constexpr std::int64_t kEndless = std::numeric_limits<std::int64_t>::max();

ValueId apply_core(Graph& graph, std::string_view op, std::vector<Attr> arguments) {
  return graph.apply(builtin_op(op), std::move(arguments));
}

ValueId add_scalar(Graph& graph, DType dtype, const Attr& number) {
  return graph.add_constant(Tensor::filled(Type(dtype, {}), number));
}

ValueId as_scalar(Graph& graph, ValueId value) {
  return graph.type(value).rank() == 0 ? value : apply_core(graph, "view", {value, Shape()});
}

ValueId input_or_none(const Node& node, std::size_t position) {
  return position < node.inputs.size() ? node.inputs[position] : ValueId();
}

/// From that position on.
Values required_inputs(const Node& node, std::size_t first) {
  const Values inputs(node.inputs.begin() + std::min(first, node.inputs.size()), node.inputs.end());
  if (std::ranges::count(inputs, ValueId()) > 0) throw error("one of its inputs is left out");
  return inputs;
}

Message required_attribute(const Node& node, std::string_view name) {
  if (!node.attributes.contains(name)) throw error("it has no `{}`", name);
  return node.attributes.at(name);
}

Message graph_attribute(const Node& node, std::string_view name) {
  return required_attribute(node, name).child(AttributeField::kGraph);
}

/// Of a list that may be missing or short.
std::int64_t item_or_zero(const Node& node, std::string_view name, std::size_t position) {
  if (!node.attributes.contains(name)) return 0;
  const Shape items = node.attributes.at(name).integers(AttributeField::kInts);
  return position < items.size() ? items[position] : 0;
}

/// A condition that is left out holds.
std::optional<bool> known_truth(const Graph& graph, ValueId condition) {
  if (!condition) return true;
  const Type type = graph.type(condition);
  if (type.dtype() != DType::Bool || type.size() != 1)
    throw error("its condition must be one bool, not {}", to_string(type));
  const Tensor* constant = graph.constant(condition);
  return constant != nullptr ? std::optional(constant->at(0).boolean()) : std::nullopt;
}

std::optional<std::int64_t> known_rounds(const Graph& graph, ValueId limit) {
  if (!limit) return kEndless;
  const Type type = graph.type(limit);
  if (type.dtype() != DType::I64 || type.size() != 1) throw error("its count must be one i64, not {}", to_string(type));
  const Tensor* constant = graph.constant(limit);
  return constant != nullptr ? std::optional(std::max<std::int64_t>(constant->at(0).integer(), 0)) : std::nullopt;
}

void require_results(const Values& results, std::size_t least) {
  if (results.size() < least)
    throw error("its body gives {}, but must give {}", counted(results.size(), "output"), least);
}

Closure closure_within(const Graph& outer, OriginId origin) {
  Closure closure{Graph::related_to(outer)};
  closure.graph.set_provenance(origin);
  return closure;
}

ValueId add_parameter(Graph& region, Type type) {
  return region.add_input(fmt::format("x{}", region.inputs().size()), type);
}

Values add_parameters(Graph& region, const Graph& outer, const Values& like) {
  Values parameters;
  for (const ValueId value : like) parameters.push_back(add_parameter(region, outer.type(value)));
  return parameters;
}

void finish_region(Graph& region, std::span<const ValueId> results) {
  for (const ValueId result : results) region.add_output(result);
  region.erase_unused();
}

/// The order that brings an axis to the front.
Shape with_axis_first(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) throw error("there is no axis {} in a tensor of rank {}", axis, rank);
  Shape order = counting(rank);
  const auto moved = order.begin() + ((axis + rank) % rank);
  std::rotate(order.begin(), moved, moved + 1);
  return order;
}

}  // namespace

Values Reader::read_inline(Message graph, const Values& arguments, Scope& scope) {
  const std::vector<Message> ports = graph.children(GraphField::kInputs);
  if (ports.size() < arguments.size())
    throw error("its graph takes {}, but is given {}", counted(ports.size(), "input"), arguments.size());
  Scope inner{scope.graph, scope.frame, &scope};
  for (std::size_t i = 0; i < arguments.size(); ++i) inner.values[ports[i].text(PortField::kName)] = arguments[i];
  return read_graph(graph, inner);
}

Values Reader::read_region(Message graph, const Values& arguments, Closure& closure, Scope& scope) {
  Scope edge{closure.graph, scope.frame, &scope, &closure.captured};
  return read_inline(graph, arguments, edge);
}

Values Reader::read_if(const Node& node, Scope& scope) {
  const ValueId condition = input_or_none(node, 0);
  if (!condition) throw error("it has no condition");
  // Exporters ask about shapes this way, and the other branch need not make sense for these.
  if (const std::optional<bool> holds = known_truth(scope.graph, condition))
    return read_inline(graph_attribute(node, *holds ? "then_branch" : "else_branch"), {}, scope);
  const auto branch = [&](std::string_view name) {
    Closure closure = closure_within(scope.graph, node.origin);
    finish_region(closure.graph, read_region(graph_attribute(node, name), {}, closure, scope));
    return closure;
  };
  const Closure then = branch("then_branch");
  return scope.graph.results(add_cond(scope.graph, condition, then, branch("else_branch")));
}

/// A region has fixed shapes, so a loop whose shapes follow its counter, or grow, is unrolled if its rounds are known.
Values Reader::read_loop(const Node& node, Scope& scope) try {
  return read_rolled_loop(node, scope);
} catch (const Error&) {
  if (std::optional<Values> results = read_unrolled_loop(node, scope)) return std::move(*results);
  throw;
}

/// The inputs are the most rounds, a condition, and what is carried. The body takes the round in place of the first,
/// and gives the condition, what is carried, and rows to gather.
Values Reader::read_rolled_loop(const Node& node, Scope& scope) {
  Graph& graph = scope.graph;
  const ValueId limit = input_or_none(node, 0);
  const ValueId starts = input_or_none(node, 1);
  const std::optional<std::int64_t> rounds = known_rounds(graph, limit);
  const bool surely_starts = known_truth(graph, starts) == true;
  Values carried = required_inputs(node, 2);

  Closure body = closure_within(graph, node.origin);
  Values arguments = add_parameters(body.graph, graph, carried);
  const ValueId round = add_parameter(body.graph, Type(DType::I64, {}));
  arguments.insert(arguments.begin(), {round, add_scalar(body.graph, DType::Bool, true)});
  Values results = read_region(graph_attribute(node, "body"), arguments, body, scope);
  require_results(results, 1 + carried.size());
  const ValueId goes_on = results.front();
  results.erase(results.begin());
  if (known_truth(body.graph, goes_on) == true && surely_starts && rounds && *rounds <= kMostCountedRounds) {
    finish_region(body.graph, results);
    return graph.results(add_scan(graph, body, carried, {apply_core(graph, "iota", {*rounds})}));
  }
  if (results.size() > carried.size()) {
    throw error("it gathers a row in each round, so their number must be known, and at most {}", kMostCountedRounds)
        .with_help("give the loop a constant count, and no condition");
  }

  // A condition that fails moves the round past every limit.
  const auto unless_ended = [](Graph& into, ValueId condition, ValueId next) {
    if (known_truth(into, condition) == true) return next;
    return apply_core(into, "where", {as_scalar(into, condition), next, add_scalar(into, DType::I64, kEndless)});
  };
  body.graph.set_provenance(node.origin);
  const ValueId next = apply_core(body.graph, "add", {round, add_scalar(body.graph, DType::I64, 1)});
  results.push_back(unless_ended(body.graph, goes_on, next));
  finish_region(body.graph, results);
  carried.push_back(unless_ended(graph, starts, add_scalar(graph, DType::I64, 0)));

  Closure test = closure_within(graph, node.origin);
  const ValueId reached = add_parameters(test.graph, graph, carried).back();
  if (!rounds) test.captured = {limit};
  const ValueId most =
      rounds ? add_scalar(test.graph, DType::I64, *rounds) : add_parameter(test.graph, graph.type(limit));
  test.graph.add_output(apply_core(test.graph, "greater", {most, reached}));
  return graph.results(add_while(graph, test, body, carried));
}

std::optional<Values> Reader::read_unrolled_loop(const Node& node, Scope& scope) {
  Graph& graph = scope.graph;
  const std::optional<std::int64_t> rounds = known_rounds(graph, input_or_none(node, 0));
  std::optional<bool> goes_on = known_truth(graph, input_or_none(node, 1));
  Values carried = required_inputs(node, 2);
  std::vector<Values> gathered;
  for (std::int64_t round = 0; rounds && round < *rounds && goes_on == true; ++round) {
    if (round == kMostCountedRounds) return std::nullopt;
    Values arguments{add_scalar(graph, DType::I64, round), add_scalar(graph, DType::Bool, true)};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    const Values results = read_inline(graph_attribute(node, "body"), arguments, scope);
    require_results(results, 1 + carried.size());
    goes_on = known_truth(graph, results.front());
    std::copy_n(results.begin() + 1, carried.size(), carried.begin());
    gathered.resize(results.size() - 1 - carried.size());
    graph.set_provenance(node.origin);
    for (std::size_t i = 0; i < gathered.size(); ++i) {
      const ValueId row = results[1 + carried.size() + i];
      Shape shape = graph.type(row).shape();
      shape.insert(shape.begin(), 1);
      gathered[i].push_back(apply_core(graph, "view", {row, shape}));
    }
  }
  if (!rounds || !goes_on) return std::nullopt;
  for (const Values& rows : gathered) carried.push_back(apply_core(graph, "concat", {rows, 0}));
  return carried;
}

Values Reader::read_scan(const Node& node, Scope& scope) {
  Graph& graph = scope.graph;
  if (node.opset < 9) throw error("before opset 9 it took a batch, which is not supported");
  Values carried = required_inputs(node, 0);
  const std::int64_t count = required_attribute(node, "num_scan_inputs").integer(AttributeField::kInt);
  if (count < 1 || count > std::ssize(carried)) throw error("it scans {} of its {} inputs", count, carried.size());
  Values scanned(carried.end() - count, carried.end());
  carried.erase(carried.end() - count, carried.end());

  Closure body = closure_within(graph, node.origin);
  Values arguments = add_parameters(body.graph, graph, carried);
  for (std::size_t i = 0; i < scanned.size(); ++i) {
    ValueId& rows = scanned[i];
    const Shape order = with_axis_first(item_or_zero(node, "scan_input_axes", i), graph.type(rows).rank());
    rows = apply_core(graph, "permute", {rows, order});
    if (item_or_zero(node, "scan_input_directions", i) != 0) rows = apply_core(graph, "reverse", {rows, 0});
    const Type type = graph.type(rows);
    arguments.push_back(add_parameter(body.graph, type.with_shape({type.shape().begin() + 1, type.shape().end()})));
  }
  finish_region(body.graph, read_region(graph_attribute(node, "body"), arguments, body, scope));
  Values results = graph.results(add_scan(graph, body, carried, scanned));
  for (std::size_t i = 0; carried.size() + i < results.size(); ++i) {
    ValueId& rows = results[carried.size() + i];
    if (item_or_zero(node, "scan_output_directions", i) != 0) rows = apply_core(graph, "reverse", {rows, 0});
    const Shape order = with_axis_first(item_or_zero(node, "scan_output_axes", i), graph.type(rows).rank());
    rows = apply_core(graph, "permute", {rows, inverse_permutation(order)});
  }
  return results;
}

}  // namespace rewrite::onnx
