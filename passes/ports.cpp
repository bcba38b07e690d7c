#include "passes/ports.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include <range/v3/view/zip.hpp>

#include "ir/copier.hpp"
#include "ir/eval/evaluate.hpp"
#include "ir/eval/fold.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

const Shape kToChannelsLast{0, 2, 3, 1};
const Shape kToChannelsFirst{0, 3, 1, 2};
/// An unsigned code is the signed one plus this.
constexpr std::int64_t kUnsignedShift = 128;

/// The coarsest of the grids that an input is put on, which reaches furthest.
std::optional<Coding> input_coding(const Graph& graph, ValueId input) {
  std::optional<Coding> coding;
  const auto reach = [](const Coding& each) { return each.scale * static_cast<double>(highest_integer(each.dtype)); };
  for (const NodeId user : graph.users(input)) {
    if (graph.op(user).name != "quantize") continue;
    const Coding found = coding_of(graph, user);
    if (!coding || reach(found) > reach(*coding)) coding = found;
  }
  return coding;
}

/// The 16-bit grid that just holds a constant.
std::optional<Coding> coding_for(const Tensor& constant) {
  double largest = 0;
  for (std::int64_t i = 0; i < constant.size(); ++i) largest = std::max(largest, std::abs(constant.at(i).real()));
  if (!std::isfinite(largest)) return std::nullopt;
  return Coding{largest > 0 ? largest / static_cast<double>(highest_integer(DType::I16)) : 1, 0, DType::I16};
}

/// An input that is returned has its own grid.
std::optional<Coding> output_coding(const Graph& graph, ValueId output) {
  if (!is_float(graph.type(output).dtype())) return std::nullopt;
  if (graph.is_input(output)) return input_coding(graph, output);
  const NodeId producer = graph.producer(output);
  if (graph.op(producer).name != "dequantize") return std::nullopt;
  return coding_of(graph, producer);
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

ValueId as_codes(Graph& graph, ValueId value, const Coding& coding) {
  const auto [scale, zero, dtype] = coding;
  return graph.apply(builtin_op("quantize"),
                     {value, scale, zero, lowest_integer(dtype), highest_integer(dtype), dtype});
}

ValueId rounded_to(Graph& graph, ValueId value, const Coding& coding) {
  const DType dtype = graph.type(value).dtype();
  return graph.apply(builtin_op("dequantize"), {as_codes(graph, value, coding), coding.scale, coding.zero, dtype});
}

/// One input or output of a graph, with all that is asked of it.
struct PortEdge {
  PortChoice choice;
  ValueId value;
  NodeId output;  ///< none for an input

  [[nodiscard]] std::optional<Coding> own_coding(const Graph& graph) const {
    return output ? output_coding(graph, value) : input_coding(graph, value);
  }
  /// Nothing if the caller passes floats, or if there is no scale to go by.
  [[nodiscard]] std::optional<Coding> wanted_coding(const Graph& graph) const {
    if (!choice.codes) return std::nullopt;
    if (choice.scale) return Coding{*choice.scale, choice.zero, *choice.codes};
    std::optional<Coding> own = own_coding(graph);
    // Any scale will do for an input that nothing reads.
    if (!graph.is_used(value)) own = {1, 0, DType::I8};
    if (!own && is_constant(graph, value)) own = coding_for(evaluate_constant(graph, value));
    return own ? std::optional(recoded(*own, *choice.codes)) : std::nullopt;
  }
  void round(Graph& graph, const Coding& coding) const {
    // An earlier edge may have put another value in the place of this one.
    const ValueId exact = output ? graph.operands(output).front() : value;
    const ValueId rounded = rounded_to(graph, exact, coding);
    if (output) return graph.set_operand(output, 0, rounded);
    const NodeId conversion = graph.producer(graph.operands(graph.producer(rounded)).front());
    graph.replace_uses(exact, rounded);
    graph.set_operand(conversion, 0, exact);
  }
};

/// What is asked of all ports passes over those that it doesn't suit, and what is asked of one must suit it.
PortChoice choice_for(const std::string& name, const std::string& by_position, Type type, const PortOptions& options) {
  PortChoice choice{.name = name, .channels_last = options.channels_last && type.rank() == 4};
  if (is_float(type.dtype())) choice.codes = options.codes;
  for (const PortChoice& own : options.each) {
    if (own.name != name && own.name != by_position) continue;
    if (own.channels_last == true && type.rank() != 4)
      throw error("`{}` is {}, and only a tensor of rank 4 can have its channels last", name, to_string(type));
    if (own.channels_last) choice.channels_last = own.channels_last;
    if (!own.codes || (own.codes == type.dtype() && !own.scale && !is_float(type.dtype()))) continue;
    if (!is_float(type.dtype())) {
      throw error("`{}` is {} in the model, so --io can't change it", name, to_string(type))
          .with_help("--io puts codes in the place of floats, so leave it out for this port");
    }
    choice = {name, is_float(*own.codes) ? std::nullopt : own.codes, own.scale, own.zero, choice.channels_last};
  }
  return choice;
}

/// The inputs, and then the outputs.
std::vector<PortEdge> edges_of(const Graph& graph, const PortOptions& options) {
  std::vector<PortEdge> edges;
  for (const Input& input : graph.inputs()) {
    if (input.state) continue;
    edges.push_back(
        {choice_for(input.name, fmt::format("input_{}", edges.size()), graph.type(input.value), options), input.value});
  }
  const std::vector<std::string> names = names_of_outputs(graph, options.output_names);
  std::size_t position = 0;
  for (const Output& output : graph.outputs()) {
    if (output.updates) continue;
    const ValueId value = graph.value_of(output);
    edges.push_back({choice_for(names[position], fmt::format("output_{}", position), graph.type(value), options), value,
                     output.node});
    ++position;
  }
  return edges;
}

Error lacks_scale(const Graph& graph, const PortEdge& edge) {
  const std::string& name = edge.choice.name;
  const Error failure =
      error("`{}` is not quantized, so it can't be passed as {}", name, to_string(*edge.choice.codes));
  const auto quantizes = [&](NodeId node) { return graph.op(node).has(Trait::Dequantizes); };
  const auto computes = [&](NodeId node) { return !graph.op(node).has(Trait::Structural); };
  const std::vector<NodeId> nodes = topological_order(graph);
  if (std::ranges::none_of(nodes, quantizes) && std::ranges::any_of(nodes, computes))
    return failure.with_help("add --quantize, or leave out --io");
  const NodeId producer = graph.producer(edge.value);
  return failure
      .with_note(graph.is_input(edge.value) ? "no quantized op reads that input, so nothing gives it a scale"
                                            : describe(graph, producer) + " computes it in floats")
      .with_help(fmt::format(
          "keep its floats with --io {0}=float, or give it a scale with --io {0}=TYPE,SCALE,ZERO_POINT", name));
}

Port port_for(const Graph& graph, const PortEdge& edge) {
  Port port{edge.choice.name, graph.type(edge.value), edge.own_coding(graph), edge.choice.channels_last == true};
  if (port.channels_last) port.type = port.type.with_shape(permuted(port.type.shape(), kToChannelsLast));
  if (!edge.choice.codes) return port;
  port.coding = edge.wanted_coding(graph);
  if (!port.coding) throw lacks_scale(graph, edge);
  port.type = port.type.with_dtype(port.coding->dtype);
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
  graph.add_output(port.type.dtype() != graph.type(value).dtype() ? as_codes(graph, value, *port.coding) : value);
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

bool PortOptions::has_codes() const {
  return codes || std::ranges::any_of(each, [](const PortChoice& own) { return own.codes && !is_float(*own.codes); });
}

std::vector<std::string> names_of_outputs(const Graph& graph, std::span<const std::string> given) {
  constexpr std::size_t kLongestName = 200;
  std::vector<std::string> names;
  for (const Output& output : graph.outputs()) {
    if (!output.updates) names.push_back(fmt::format("output_{}", names.size()));
  }
  std::set<std::string> taken(names.begin(), names.end());
  for (auto&& [name, own] : ranges::views::zip(names, given)) {
    if (!own.empty() && own.size() <= kLongestName && printable(own) == own && own.find('\n') == std::string::npos &&
        taken.insert(own).second)
      name = own;
  }
  return names;
}

std::vector<std::string> names_of_ports(const Graph& graph, const PortOptions& options) {
  std::vector<std::string> names;
  std::vector<std::string> by_position;
  std::size_t outputs = 0;
  for (const PortEdge& edge : edges_of(graph, {.output_names = options.output_names})) {
    by_position.push_back(edge.output ? fmt::format("output_{}", outputs++) : fmt::format("input_{}", names.size()));
    if (by_position.back() == edge.choice.name) by_position.pop_back();
    names.push_back(edge.choice.name);
  }
  names.insert(names.end(), by_position.begin(), by_position.end());
  return names;
}

void fix_port_grids(Graph& graph, const PortOptions& options, DType activations) {
  if (!options.has_codes()) return;
  for (const PortEdge& edge : edges_of(graph, options)) {
    if (edge.output && edge.choice.codes && graph.is_input(edge.value)) {
      // Only what an op reads is calibrated, and the input's grid must hold more than its other readers may need.
      graph.set_provenance(graph.add_origin({"the returning of an input"}));
      const double unbounded = -std::numeric_limits<double>::infinity();
      graph.set_operand(edge.output, 0,
                        graph.apply(builtin_op("clamp"), {graph.operands(edge.output).front(), unbounded}));
    }
    if (!edge.choice.scale || !edge.choice.codes || !graph.is_used(edge.value)) continue;
    const Coding fixed{*edge.choice.scale, edge.choice.zero, *edge.choice.codes};
    // Wider codes would double the work of the layer next to them.
    if (bit_width(fixed.dtype) > bit_width(activations)) continue;
    const NodeId writer = graph.producer(edge.value);
    graph.set_provenance(graph.origin_id(edge.output ? writer : graph.users(edge.value).back()));
    edge.round(graph, fixed.dtype == DType::U8 ? recoded(fixed, DType::I8) : fixed);
  }
  graph.set_provenance({});
}

Ports arrange_ports(Graph& graph, const PortOptions& options) {
  Ports ports;
  for (const PortEdge& edge : edges_of(graph, options))
    (edge.output ? ports.outputs : ports.inputs).push_back(port_for(graph, edge));
  if (options.changes_anything()) graph = with_ports(graph, ports);
  return ports;
}

Graph with_rounding_of_ports(Graph graph, const PortOptions& options) {
  if (!options.has_codes()) return graph;
  std::vector<std::pair<PortEdge, Coding>> roundings;
  for (const PortEdge& edge : edges_of(graph, options)) {
    if (const std::optional<Coding> coding = edge.wanted_coding(graph)) roundings.emplace_back(edge, *coding);
  }
  for (const auto& [edge, coding] : roundings) edge.round(graph, coding);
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
