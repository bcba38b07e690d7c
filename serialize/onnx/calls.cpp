#include "serialize/onnx/calls.hpp"

#include <algorithm>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/fold.hpp"
#include "ir/order.hpp"

namespace rewrite::onnx {
namespace {

/// Larger results are left to the passes, which fold them within a budget and without holding them.
constexpr std::int64_t kMostElementsToFold = 1 << 12;

enum class AttributeKind : std::int64_t { Float = 1, Int, String, Tensor, Graph, Floats, Ints, Strings };

Attr attribute_value(Message attribute, Graph& graph, TensorStore& tensors) {
  std::vector<Attr> items;
  switch (AttributeKind{attribute.integer(AttributeField::kKind)}) {
    case AttributeKind::Float: {
      const std::vector<float> given = attribute.floats(AttributeField::kFloat);
      return given.empty() ? 0.0 : double{given.back()};
    }
    case AttributeKind::Int: return attribute.integer(AttributeField::kInt);
    case AttributeKind::String: return Symbol(attribute.text(AttributeField::kString));
    case AttributeKind::Tensor: return graph.add_constant(tensors.tensor(attribute.child(AttributeField::kTensor)));
    case AttributeKind::Ints: return attribute.integers(AttributeField::kInts);
    case AttributeKind::Floats:
      for (const double each : attribute.floats(AttributeField::kFloats)) items.emplace_back(each);
      return items;
    case AttributeKind::Strings:
      for (const std::string_view each : attribute.texts(AttributeField::kStrings)) items.emplace_back(Symbol(each));
      return items;
    default:
      throw error("its attribute `{}` is of a kind that is not supported",
                  printable(attribute.text(AttributeField::kName)));
  }
}

bool takes_tensors(const Param& param) {
  using enum AttrType::Base;
  return param.type.base == Tensor || param.type.base == Operand || param.type.base == Any;
}

Attr numbers_in(const Graph& graph, ValueId value, const Param& param) {
  if (!is_static(graph, value)) {
    throw error("its input `{}` must be known when the model is compiled, but depends on the data", param.name)
        .with_help("make it a constant, or compute it only from constants and shapes");
  }
  const Type type = graph.type(value);
  if (param.type.depth == 0 ? type.size() != 1 : type.size() > kMaxNestedItems)
    throw error("its input `{}` must be {}, but is {}", param.name, to_string(param.type), to_string(type));
  const Tensor tensor = evaluate_constant(graph, value);
  if (param.type.depth == 0) return tensor.at(0);
  std::vector<Attr> items;
  items.reserve(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) items.push_back(tensor.at(i));
  return items;
}

Attr as_argument(Attr given, const Param& param, const Graph& graph) {
  if (given.is_value() && !takes_tensors(param)) given = numbers_in(graph, given.value(), param);
  if (given.is_int() && param.type.is(AttrType::Base::DType))
    given = given.integer() == 0 ? Attr() : Attr(dtype_numbered(given.integer()));
  if (given.is_int() && param.type.is(AttrType::Base::Bool)) given = given.integer() != 0;
  if (std::optional<Attr> fitted = converted(given, param.type)) return std::move(*fitted);
  throw error("its `{}` must be {}, but is {}", param.name, to_string(param.type), abridged(given));
}

/// Nothing if it depends on an input, is large, or stands for codes, which the accelerator needs as they are.
std::optional<Tensor> known_contents(const Graph& graph, ValueId value) {
  if (const Tensor* constant = graph.constant(value)) return *constant;
  if (graph.type(value).size() > kMostElementsToFold) return std::nullopt;
  for (const NodeId node : cone_of(graph, {&value, 1}, [](ValueId) { return false; })) {
    const ValueId result = graph.result(node);
    if (graph.constant(result) != nullptr) continue;
    if (graph.is_input(result) || graph.op(node).has(Trait::Dequantizes) ||
        graph.type(result).size() > kMostElementsToFold)
      return std::nullopt;
  }
  try {
    return evaluate_constant(graph, value);
  } catch (const Error&) {
    return std::nullopt;  // such as a division by zero: the model fails if it ever gets there, and not before
  }
}

}  // namespace

std::vector<Attr> arguments_for(const OpDef& op, const Node& node, Graph& graph, TensorStore& tensors) {
  std::vector<std::optional<Attr>> given(op.params.size());
  auto input = node.inputs.begin();
  for (std::size_t i = 0; i < given.size() && input != node.inputs.end(); ++i) {
    if (takes_tensors(op.params[i]) && op.params[i].type.depth > 0) {
      given[i] = Values(std::exchange(input, node.inputs.end()), node.inputs.end());
    } else if (const ValueId value = *input++) {
      given[i] = value;
    }
  }
  if (input != node.inputs.end()) throw error("it has {} inputs, which is too many", node.inputs.size());
  for (const auto& [name, attribute] : node.attributes) {
    const std::optional<std::size_t> param = op.find_param(name);
    if (!param || given[*param])
      throw error("its attribute `{}` is not supported", printable(name)).with_note("the op is " + op.signature());
    given[*param] = attribute_value(attribute, graph, tensors);
  }
  if (const std::optional<std::size_t> param = op.find_param("opset"); param && !given[*param])
    given[*param] = node.opset;
  if (const std::optional<std::size_t> param = op.find_param("outputs")) given[*param] = node.outputs;

  std::vector<Attr> arguments;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Param& param = op.params[i];
    if (!given[i] && !param.default_value && !param.type.optional) throw error("it has no `{}`", param.name);
    arguments.push_back(given[i] ? as_argument(*given[i], param, graph) : param.default_value.value_or(Attr()));
  }
  return arguments;
}

Values add_call(Graph& graph, const OpDef& op, std::vector<Attr> arguments) {
  Graph definition = Graph::related_to(graph);
  std::vector<Attr> stand_ins = arguments;
  for (Attr& argument : stand_ins) {
    argument = argument.map_values([&](ValueId value) {
      const Tensor* known = graph.constant(value);
      return known != nullptr ? definition.add_constant(*known) : definition.add_input({}, graph.type(value));
    });
  }
  const Values defined = op.expand(definition, stand_ins, false);
  std::vector<Type> types;
  for (const ValueId value : defined) types.push_back(definition.type(value));
  Values results = graph.results(graph.add(op, std::move(arguments), types));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (std::optional<Tensor> known = known_contents(definition, defined[i]))
      results[i] = graph.add_constant(std::move(*known));
  }
  return results;
}

}  // namespace rewrite::onnx
