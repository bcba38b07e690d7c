#include "passes/ports.hpp"

#include <algorithm>

#include <range/v3/view/zip.hpp>

#include "ir/copier.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

const Shape kToChannelsLast{0, 2, 3, 1};
const Shape kToChannelsFirst{0, 3, 1, 2};
/// An unsigned code is the signed one plus this.
constexpr std::int64_t kUnsignedShift = 128;

Coding coding_of(const Graph& graph, NodeId conversion, ValueId codes) {
  return {graph.argument(conversion, "scale").real(), graph.argument(conversion, "zero").integer(),
          graph.type(codes).dtype()};
}

/// The coarsest of the grids that an input is put on, which reaches furthest.
std::optional<Coding> input_coding(const Graph& graph, ValueId input) {
  std::optional<Coding> coding;
  const auto reach = [](const Coding& each) { return each.scale * static_cast<double>(highest_integer(each.dtype)); };
  for (const NodeId user : graph.users(input)) {
    if (graph.op(user).name != "quantize") continue;
    const Coding found = coding_of(graph, user, graph.result(user));
    if (!coding || reach(found) > reach(*coding)) coding = found;
  }
  return coding;
}

std::optional<Coding> output_coding(const Graph& graph, ValueId output) {
  const NodeId producer = graph.producer(output);
  if (graph.op(producer).name != "dequantize") return std::nullopt;
  return coding_of(graph, producer, graph.operands(producer).front());
}

/// The same range in another dtype, as exactly as that can hold it.
Coding recoded(const Coding& own, DType wanted) {
  if (own.dtype == wanted) return own;
  if (wanted == DType::U8) {
    const Coding as_signed = recoded(own, DType::I8);
    return {as_signed.scale, as_signed.zero + kUnsignedShift, wanted};
  }
  if (own.dtype == DType::U8) return recoded({own.scale, own.zero - kUnsignedShift, DType::I8}, wanted);
  // Wider codes have no zero point; 128 of their steps to one leaves room for either side of any.
  if (bit_width(wanted) > bit_width(own.dtype)) return {own.scale / 128, 0, wanted};
  return {own.scale * static_cast<double>(highest_integer(own.dtype)) / static_cast<double>(highest_integer(wanted)), 0,
          wanted};
}

Port port_for(std::string name, Type type, std::optional<Coding> coding, const PortOptions& options) {
  Port port{std::move(name), type, coding, options.channels_last && type.rank() == 4};
  if (port.channels_last) port.type = type.with_shape(permuted(type.shape(), kToChannelsLast));
  if (!options.codes || !is_float(type.dtype())) return port;
  if (!coding) {
    throw error("`{}` is not quantized, so it can't be passed as {}", port.name, to_string(*options.codes))
        .with_help("add --quantize, or leave out --io");
  }
  port.coding = recoded(*coding, *options.codes);
  port.type = port.type.with_dtype(*options.codes);
  return port;
}

ValueId add_input(Graph& graph, const Port& port, Type original) {
  ValueId value = graph.add_input(port.name, port.type);
  if (port.type.dtype() != original.dtype()) {
    value = graph.apply(builtin_op("dequantize"), {value, port.coding->scale, port.coding->zero, original.dtype()});
  }
  return port.channels_last ? graph.apply(builtin_op("permute"), {value, kToChannelsFirst}) : value;
}

void add_output(Graph& graph, const Port& port, ValueId value) {
  if (port.channels_last) value = graph.apply(builtin_op("permute"), {value, kToChannelsLast});
  if (const DType dtype = port.type.dtype(); dtype != graph.type(value).dtype()) {
    value = graph.apply(builtin_op("quantize"), {value, port.coding->scale, port.coding->zero, lowest_integer(dtype),
                                                 highest_integer(dtype), dtype});
  }
  graph.add_output(value);
}

/// Each conversion is undone by its inverse, which the rules then cancel.
Graph with_ports(const Graph& graph, const Ports& ports) {
  Graph changed = Graph::related_to(graph);
  GraphCopier copier(graph, changed);
  changed.set_provenance(changed.add_origin({"the coding of an input or output"}));
  auto input_port = ports.inputs.begin();
  for (const Input& input : graph.inputs()) {
    const Type type = graph.type(input.value);
    copier.map(input.value, input.state ? changed.add_input(input.name, type, input.state)
                                        : add_input(changed, *input_port++, type));
  }
  for (const NodeId node : topological_order(graph)) {
    if (!graph.op(node).has(Trait::Pinned)) copier.copy(node);
  }
  auto output_port = ports.outputs.begin();
  for (const Output& output : graph.outputs()) {
    if (!output.updates) {
      add_output(changed, *output_port++, copier[graph.value_of(output)]);
    } else if (graph.inputs()[*output.updates].state) {
      changed.add_output(copier[graph.value_of(output)], output.updates);
    } else {
      throw error("the model writes to its input `{}`, so that must keep its type",
                  graph.inputs()[*output.updates].name);
    }
  }
  changed.set_provenance({});
  return changed;
}

}  // namespace

Ports arrange_ports(Graph& graph, const PortOptions& options) {
  Ports ports;
  for (const Input& input : graph.inputs()) {
    if (input.state) continue;
    // Any scale will do for an input that nothing reads.
    const bool is_ignored = options.codes && !graph.is_used(input.value);
    ports.inputs.push_back(port_for(input.name, graph.type(input.value),
                                    is_ignored ? Coding{1, 0, DType::I8} : input_coding(graph, input.value), options));
  }
  for (const Output& output : graph.outputs()) {
    if (output.updates) continue;
    const ValueId value = graph.value_of(output);
    ports.outputs.push_back(port_for(fmt::format("output_{}", ports.outputs.size()), graph.type(value),
                                     output_coding(graph, value), options));
  }
  if (options.changes_anything()) graph = with_ports(graph, ports);
  return ports;
}

Graph with_rounding_of_ports(Graph graph, const PortOptions& options) {
  if (!options.codes) return graph;
  const auto rounded = [&](ValueId value, const Coding& own) {
    const auto [scale, zero, dtype] = recoded(own, *options.codes);
    const ValueId codes =
        graph.apply(builtin_op("quantize"), {value, scale, zero, lowest_integer(dtype), highest_integer(dtype), dtype});
    return graph.apply(builtin_op("dequantize"), {codes, scale, zero, graph.type(value).dtype()});
  };
  for (const Output& output : graph.outputs()) {
    const std::optional<Coding> own = output_coding(graph, graph.value_of(output));
    if (own && !output.updates) graph.set_operand(output.node, 0, rounded(graph.value_of(output), *own));
  }
  for (const Input& input : graph.inputs()) {
    const std::optional<Coding> own = input_coding(graph, input.value);
    if (!own || input.state) continue;
    const ValueId passed = rounded(input.value, *own);
    const NodeId conversion = graph.producer(graph.operands(graph.producer(passed)).front());
    graph.replace_uses(input.value, passed);
    graph.set_operand(conversion, 0, input.value);
  }
  return graph;
}

std::vector<Tensor> as_passed(const Ports& ports, std::span<const Input> inputs, std::vector<Tensor> sample) {
  auto port = ports.inputs.begin();
  for (auto&& [input, tensor] : ranges::views::zip(inputs, sample)) {
    if (input.state && tensor.type() != input.state.type()) tensor = input.state;
    if (input.state) continue;
    Graph conversion;
    add_output(conversion, *port++, conversion.add_constant(tensor));
    tensor = evaluate(conversion, {}).front();
  }
  return sample;
}

}  // namespace rewrite
