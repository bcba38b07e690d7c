// Functions that look at tensors of the graph, or make them.
#include <unordered_map>

#include "ir/eval/evaluate.hpp"
#include "ir/eval/feedback.hpp"
#include "ir/eval/fold.hpp"
#include "ir/op_table.hpp"
#include "ir/order.hpp"
#include "patterns/engine/builtins.hpp"

namespace rewrite {
namespace {

/// How many ops a pointwise function may have, so that looking for one costs constant time.
constexpr int kLargestPointwiseFunction = 256;

Type type_of(const Builder& builder, Arguments in) { return builder.graph.type(in[0].value()); }

Attr readers(Builder& builder, Arguments in) {
  std::vector<Attr> results;
  builder.graph.for_each_user(in[0].value(), [&](NodeId user) {
    if (builder.graph.result_count(user) > 0) results.emplace_back(builder.graph.result(user));
  });
  return results;
}

Attr operands(Builder& builder, Arguments in) {
  const std::span<const ValueId> read = builder.graph.operands(builder.graph.producer(in[0].value()));
  return std::vector(read.begin(), read.end());
}

Attr with_operands(Builder& builder, Arguments in) {
  const Graph& graph = builder.graph;
  const NodeId node = graph.producer(in[0].value());
  const std::size_t count = graph.operands(node).size();
  if (graph.op(node).has(Trait::Pinned) || graph.constant(in[0].value()) != nullptr) throw error("no op computes this");
  if (in[1].list().size() != count) throw error("this `{}` has {} operands", graph.op(node).name, count);
  std::vector<Attr> arguments = graph.stored_arguments(node);
  for (Attr& argument : arguments)
    argument = argument.map_values([&](ValueId position) { return in[1].list()[position.index]; });
  return builder.build(graph.op(node), std::move(arguments)).values().at(graph.result_position(in[0].value()));
}

Attr steps_between(Builder& builder, Arguments in) {
  std::vector<ValueId> steps;
  for (ValueId value = in[1].value(); value != in[0].value();) {
    steps.push_back(value);
    const std::span<const ValueId> read = builder.graph.operands(builder.graph.producer(value));
    if (read.empty()) throw error("the first operands don't lead to that source");
    value = read.front();
  }
  return std::vector(steps.rbegin(), steps.rend());
}

void collect_numbers(const Attr& values, std::span<const std::int64_t> shape, std::vector<Attr>& numbers) {
  if (shape.empty()) return numbers.push_back(values);
  if (std::ssize(values.list()) != shape.front()) throw error("the lists differ in length");
  for (const Attr& item : values.list()) collect_numbers(item, shape.subspan(1), numbers);
}

Attr constant(Builder& builder, Arguments in) {
  Shape shape;
  for (const Attr* level = in.data(); level != nullptr && level->is_list(); level = level->list().data()) {
    shape.push_back(std::ssize(level->list()));
    if (level->list().empty()) break;
  }
  const Type type(in[1].dtype(), shape);
  check_list_size(type.size());
  std::vector<Attr> numbers;
  collect_numbers(in[0], shape, numbers);
  Tensor tensor = Tensor::allocate(type);
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, numbers[i]);
  return builder.graph.add_constant(std::move(tensor));
}

Attr elements(Builder& builder, Arguments in) {
  check_list_size(type_of(builder, in).size());
  const Tensor tensor = evaluate_constant(builder.graph, in[0].value());
  std::vector<Attr> items(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) items[i] = tensor.at(i);
  return items;
}

Attr fold(Builder& builder, Arguments in) {
  if (builder.graph.constant(in[0].value()) != nullptr) return in[0];
  return builder.graph.add_constant(evaluate_constant(builder.graph, in[0].value()));
}

Attr rounded_with_feedback(Builder& builder, Arguments in) {
  Graph& graph = builder.graph;
  return graph.add_constant(round_with_feedback(evaluate_constant(graph, in[0].value()),
                                                evaluate_constant(graph, in[1].value()), in[2].real()));
}

Attr expand(Builder& builder, Arguments in) {
  Graph& graph = builder.graph;
  const NodeId node = graph.producer(in[0].value());
  const OpDef& op = graph.op(node);
  if (!op.expand) throw error("`{}` has no definition", op.name);
  return op.expand(graph, graph.arguments(node), builder.folds_constants).at(graph.result_position(in[0].value()));
}

bool is_pointwise_step(const Graph& graph, ValueId value) {
  static const OpDef& dequantize = builtin_op("dequantize");
  const OpDef& op = graph.op(graph.producer(value));
  return op.has(Trait::Pointwise) && &op != &dequantize;
}

Attr pointwise_source(Builder& builder, Arguments in) {
  const Graph& graph = builder.graph;
  const ValueId result = in[0].value();
  ValueId source;
  bool is_function = true;
  int steps = 0;
  (void)cone_of(graph, {&result, 1}, [&](ValueId value) {
    is_function = is_function && ++steps <= 2 * kLargestPointwiseFunction;
    if (!is_function || is_splat(graph, value)) return true;
    if (is_pointwise_step(graph, value)) return false;
    is_function = !source || source == value;
    source = value;
    return true;
  });
  return is_function && source && graph.type(source).size() == graph.type(result).size() ? source : result;
}

Attr substitute(Builder& builder, Arguments in) {
  Graph& graph = builder.graph;
  const ValueId result = in[0].value();
  std::unordered_map<std::uint32_t, Attr> replaced{{in[1].value().index, in[2]}};
  const auto replacement = [&](ValueId value) -> Attr {
    if (const auto found = replaced.find(value.index); found != replaced.end()) return found->second;
    return graph.add_constant(Tensor::filled(graph.type(value).with_shape({}), first_element(graph, value)));
  };
  const auto is_leaf = [&](ValueId value) {
    if (value == in[1].value() || is_splat(graph, value)) return true;
    if (!is_pointwise_step(graph, value)) throw error("this is no pointwise function of the source");
    return false;
  };
  for (const NodeId node : cone_of(graph, {&result, 1}, is_leaf)) {
    std::vector<Attr> arguments = graph.arguments(node);
    for (Attr& argument : arguments) argument = argument.map_values(replacement);
    replaced[graph.result(node).index] = builder.build(graph.op(node), std::move(arguments));
  }
  return replacement(result);
}

}  // namespace

std::vector<BuiltinEntry> graph_builtins() {
  constexpr std::string_view kQuestion = "(x: tensor) -> bool";
  constexpr std::string_view kToTensor = "(x: tensor) -> tensor";
  return {
      {"shape", "(x: tensor) -> int[]", [](Builder& b, Arguments in) -> Attr { return type_of(b, in).shape_list(); }},
      {"rank", "(x: tensor) -> int", [](Builder& b, Arguments in) -> Attr { return type_of(b, in).rank(); }},
      {"size", "(x: tensor) -> int", [](Builder& b, Arguments in) -> Attr { return type_of(b, in).size(); }},
      {"dtype", "(x: tensor) -> dtype", [](Builder& b, Arguments in) -> Attr { return type_of(b, in).dtype(); }},
      {"is_constant", kQuestion, [](Builder& b, Arguments in) -> Attr { return is_constant(b.graph, in[0].value()); }},
      {"is_static", kQuestion, [](Builder& b, Arguments in) -> Attr { return is_static(b.graph, in[0].value()); }},
      {"is_splat", kQuestion, [](Builder& b, Arguments in) -> Attr { return is_splat(b.graph, in[0].value()); }},
      {"is_input", kQuestion, [](Builder& b, Arguments in) -> Attr { return b.graph.is_input(in[0].value()); }},
      {"is_output", kQuestion,
       [](Builder& b, Arguments in) -> Attr {
         return b.graph.any_user(in[0].value(), [&](NodeId user) { return b.graph.result_count(user) == 0; });
       }},
      {"is_used", kQuestion, [](Builder& b, Arguments in) -> Attr { return b.graph.is_used(in[0].value()); }},
      {"has_one_use", kQuestion, [](Builder& b, Arguments in) -> Attr { return b.graph.has_one_use(in[0].value()); }},
      {"readers", "(x: tensor) -> tensor[]", readers},
      {"operands", "(x: tensor) -> tensor[]", operands},
      {"with_operands", "(x: tensor, others: operand[]) -> tensor", with_operands},
      {"steps_between", "(source: tensor, x: tensor) -> tensor[]", steps_between},
      {"constant", "(values, dtype: dtype) -> tensor", constant},
      {"item", "(x: tensor) -> number", [](Builder& b, Arguments in) { return first_element(b.graph, in[0].value()); }},
      {"elements", "(x: tensor) -> number[]", elements},
      {"fold", kToTensor, fold},
      {"round_with_feedback", "(rows: tensor, covariance: tensor, doubt: float) -> tensor", rounded_with_feedback},
      {"expand", kToTensor, expand},
      {"pointwise_source", kToTensor, pointwise_source},
      {"substitute", "(x: tensor, source: tensor, other: tensor) -> tensor", substitute},
  };
}

}  // namespace rewrite
