#include "passes/state.hpp"

#include <algorithm>
#include <set>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/copier.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/eval/tensor_ops.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "passes/quantize/grid.hpp"

namespace rewrite {
namespace {

/// Below this, copying all of it takes less than a call of another kernel.
constexpr std::int64_t kLeastBytesToWriteInPart = 1024;

bool is_op(const Graph& graph, NodeId node, std::string_view name) { return graph.op(node).name == name; }

bool converts(const Graph& graph, NodeId node, std::string_view op, const Coding& coding) {
  return is_op(graph, node, op) && coding_of(graph, node) == coding;
}

/// The `quantize` by which the call rounds the state, if it reads it in no other way.
NodeId only_rounding_of(const Graph& graph, ValueId state) {
  const std::vector<NodeId> users = graph.users(state);
  const auto is_alike = [&](NodeId user) { return &graph.prototype(user) == &graph.prototype(users.front()); };
  return !users.empty() && is_op(graph, users.front(), "quantize") && std::ranges::all_of(users, is_alike)
             ? users.front()
             : NodeId();
}

/// One piece of state, and how it is to be kept.
struct KeptAs {
  Coding coding;
  NodeId rounding;  ///< of its readers, if that gives these codes

  /// The arguments of `quantize` after the first.
  [[nodiscard]] std::vector<Attr> arguments(const Graph& graph) const {
    const auto& [scale, zero, dtype] = coding;
    return {scale, zero, rounding ? graph.argument(rounding, "min") : lowest_integer(dtype),
            rounding ? graph.argument(rounding, "max") : highest_integer(dtype), dtype};
  }
};

std::optional<Coding> own_coding(const Graph& graph, const Input& input, ValueId update) {
  if (const NodeId rounding = only_rounding_of(graph, input.value)) return coding_of(graph, rounding);
  if (!update || !is_op(graph, graph.producer(update), "dequantize")) return std::nullopt;
  // The first call must still see the contents that the model starts with.
  const Coding coding = coding_of(graph, graph.producer(update));
  const Tensor codes = run_op("quantize", {input.state}, KeptAs{coding}.arguments(graph));
  return run_op("dequantize", {codes}, {coding.scale, coding.zero, input.state.dtype()}) == input.state
             ? std::optional(coding)
             : std::nullopt;
}

Graph with_coded_state(const Graph& graph, const std::vector<std::optional<KeptAs>>& kept) {
  Graph changed = Graph::related_to(graph);
  GraphCopier copier(graph, changed);
  const OriginId origin = changed.add_origin({"the coding of state"});
  changed.set_provenance(origin);
  for (const auto& [input, as] : ranges::views::zip(graph.inputs(), kept)) {
    const Type type = graph.type(input.value);
    if (!as) {
      copier.map(input.value, changed.add_input(input.name, type, input.state));
      continue;
    }
    const Tensor initial = run_op("quantize", {input.state}, as->arguments(graph));
    const ValueId codes = changed.add_input(input.name, initial.type(), initial);
    copier.map(input.value,
               changed.apply(builtin_op("dequantize"), {codes, as->coding.scale, as->coding.zero, type.dtype()}));
    if (as->rounding) graph.for_each_user(input.value, [&](NodeId user) { copier.map(graph.result(user), codes); });
  }
  for (const NodeId node : topological_order(graph)) {
    if (!graph.op(node).has(Trait::Pinned) && !copier[graph.result(node)]) copier.copy(node);
  }
  changed.set_provenance(origin);
  for (const Output& output : graph.outputs()) {
    ValueId value = copier[graph.value_of(output)];
    if (const std::optional<KeptAs> as = output.updates ? kept[*output.updates] : std::nullopt) {
      std::vector<Attr> arguments = as->arguments(graph);
      arguments.insert(arguments.begin(), value);
      value = converts(changed, changed.producer(value), "dequantize", as->coding)
                  ? changed.operands(changed.producer(value)).front()
                  : changed.apply(builtin_op("quantize"), arguments);
    }
    changed.add_output(value, output.updates);
  }
  changed.set_provenance({});
  changed.erase_unused();
  return changed;
}

/// What a value is made of, past the ops that keep its elements as they are: views, and conversions to and from one
/// grid. `rounding` is the first `quantize` on the way.
ValueId past_conversions(const Graph& graph, ValueId value, NodeId& rounding) {
  for (;;) {
    const NodeId node = graph.producer(value);
    if (!rounding && is_op(graph, node, "quantize")) rounding = node;
    const bool keeps_grid = rounding && (converts(graph, node, "quantize", coding_of(graph, rounding)) ||
                                         converts(graph, node, "dequantize", coding_of(graph, rounding)));
    if (!keeps_grid && !is_op(graph, node, "view")) return value;
    value = graph.operands(node).front();
  }
}

/// The `put` by which a small part of the state gets new contents, if that is all that the update is.
NodeId partial_write(const Graph& graph, const Output& output, NodeId& rounding) {
  if (!output.updates || !graph.inputs()[*output.updates].state) return {};
  const ValueId state = graph.inputs()[*output.updates].value;
  const NodeId put = graph.producer(past_conversions(graph, graph.value_of(output), rounding));
  if (!is_op(graph, put, "put") || graph.argument(put, "accumulate").boolean()) return {};
  const std::span<const ValueId> operands = graph.operands(put);
  NodeId inner = rounding;
  if (past_conversions(graph, operands[0], inner) != state || inner != rounding) return {};
  const Type type = graph.type(state);
  const bool is_worth_it =
      type.bytes() >= kLeastBytesToWriteInPart && 2 * graph.type(operands[2]).size() <= type.size();
  // A `put` on codes may lie between conversions too.
  if (graph.type(operands[2]).dtype() == type.dtype()) rounding = {};
  return is_worth_it ? put : NodeId();
}

}  // namespace

StateCodings choose_shared_grids(std::span<const Graph* const> methods, std::span<const Samples> samples,
                                 bool is_wide) {
  std::map<std::string, int> holders;
  for (const Graph* method : methods) {
    for (const Input& input : method->inputs())
      holders[input.name] += input.state && is_float(input.state.dtype()) ? 1 : 0;
  }
  std::map<std::string, Distribution> seen;
  const auto note = [&](const Input& input, const Tensor& contents) {
    if (input.state && holders[input.name] > 1)
      seen[input.name].add(Extent::of(cast(contents, DType::F32).data<float>()));
  };
  for (const auto& [method, own] : ranges::views::zip(methods, samples)) {
    const std::vector<Input>& inputs = method->inputs();
    if (std::ranges::none_of(inputs, [&](const Input& input) { return input.state && holders[input.name] > 1; }))
      continue;
    for (std::size_t index = 0; index < own.count; ++index) {
      const std::vector<Tensor> given = own.at(index);
      for (const auto& [input, tensor] : ranges::views::zip(inputs, given)) note(input, tensor);
      const std::vector<Tensor> results = evaluate(*method, given);
      for (const auto& [output, tensor] : ranges::views::zip(method->outputs(), results)) {
        if (output.updates) note(inputs[*output.updates], tensor);
      }
    }
  }
  StateCodings codings;
  for (const auto& [name, distribution] : seen) {
    const Demand demand{&distribution};
    const Grid grid = choose_grid({&demand, 1}, is_wide ? kInt16Codes : kInt8Codes, RangeMethod::MinMax);
    codings[name] = Coding{grid.scale, grid.zero, grid.codes.dtype};
  }
  return codings;
}

bool keep_state_as_codes(Graph& graph, StateCodings& codings) {
  std::vector<ValueId> updates(graph.inputs().size());
  for (const Output& output : graph.outputs()) {
    if (output.updates) updates[*output.updates] = graph.value_of(output);
  }
  std::vector<std::optional<KeptAs>> kept(updates.size());
  for (const auto& [i, input] : ranges::views::enumerate(graph.inputs())) {
    if (!input.state || !is_float(input.state.dtype())) continue;
    if (!codings.contains(input.name)) codings[input.name] = own_coding(graph, input, updates[i]);
    const std::optional<Coding>& coding = codings[input.name];
    if (!coding) continue;
    const NodeId rounding = only_rounding_of(graph, input.value);
    kept[i] = {*coding, rounding && coding_of(graph, rounding) == *coding ? rounding : NodeId()};
  }
  if (std::ranges::none_of(kept, &std::optional<KeptAs>::has_value)) return false;
  graph = with_coded_state(graph, kept);
  return true;
}

Graph resetting_graph(std::span<const Graph* const> methods) {
  Graph reset;
  std::set<std::string_view> names;
  for (const Graph* method : methods) {
    for (const Input& input : method->inputs()) {
      if (!input.state || !names.insert(input.name).second) continue;
      reset.add_input(input.name, input.state.type(), input.state);
      reset.add_output(reset.add_constant(input.state), names.size() - 1);
    }
  }
  return reset;
}

OriginId separate_state_writes(Graph& graph, const std::function<bool(DType)>& can_put) {
  OriginId origin;
  for (const Output& output : graph.outputs()) {
    NodeId rounding;
    const NodeId put = partial_write(graph, output, rounding);
    if (!put) continue;
    const ValueId state = graph.inputs()[*output.updates].value;
    const Type type = graph.type(state);
    std::vector<Attr> arguments = graph.arguments(put);
    const ValueId rows = arguments[2].value();
    if (rounding) {
      std::vector<Attr> of_rounding = graph.arguments(rounding);
      of_rounding.front() = rows;
      graph.set_provenance(graph.origin_id(put));
      arguments[2] = graph.apply(graph.op(rounding), std::move(of_rounding));
    }

    if (!origin) origin = graph.add_origin({"the write to state"});
    graph.set_provenance(origin);
    arguments[0] = graph.apply(builtin_op("view"), {state, graph.type(graph.result(put)).shape()});
    const ValueId written = graph.apply(graph.op(put), std::move(arguments));
    graph.set_operand(output.node, 0, graph.apply(builtin_op("view"), {written, type.shape()}));
    if (can_put(type.dtype())) continue;
    const DType real = graph.type(rows).dtype();
    graph.set_provenance(graph.origin_id(put));
    graph.replace_uses(graph.result(put),
                       rounding ? graph.apply(builtin_op("dequantize"), {written, graph.argument(rounding, "scale"),
                                                                         graph.argument(rounding, "zero"), real})
                                : written);
  }
  graph.set_provenance({});
  if (origin) graph.erase_unused();
  return origin;
}

}  // namespace rewrite
