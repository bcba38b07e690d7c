#include "patterns/engine/builder.hpp"

#include <cmath>

#include "ir/eval/fold.hpp"

namespace rewrite {
namespace {

void turn_numbers_into_constants(Graph& graph, const OpDef& op, std::span<Attr> arguments) {
  const auto is_operand = [&](std::size_t i) { return op.params[i].type.is(AttrType::Base::Tensor); };
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!is_operand(i) || !arguments[i].is_number()) continue;
    std::optional<Type> like;
    for (std::size_t other = 0; other < arguments.size(); ++other) {
      if (arguments[other].is_value() && op.params[other].name != "condition")
        like = graph.type(arguments[other].value());
    }
    if (!like)
      throw error("`{}` needs a tensor to take its dtype from", op.name).with_help("use `constant(value, dtype)`");
    if (!is_float(like->dtype()) && arguments[i].is_float() && arguments[i].real() != std::trunc(arguments[i].real())) {
      throw error("{} is no {} value", to_string(arguments[i]), to_string(like->dtype()));
    }
    // TOSA broadcasts only between equal ranks.
    const Shape ones(op.vocabulary == Vocabulary::Tosa ? like->rank() : 0, 1);
    arguments[i] = graph.add_constant(Tensor::filled(like->with_shape(ones), arguments[i]));
  }
}

}  // namespace

Attr Builder::as_results(const OpDef& op, const std::vector<ValueId>& values) {
  return op.returns_list || values.size() != 1 ? Attr(values) : Attr(values.front());
}

Attr Builder::build_consuming(const OpDef& op, std::span<Attr> arguments) {
  if (op.has(Trait::Pointwise)) turn_numbers_into_constants(graph, op, arguments);
  const NodeId node = arguments.size() == op.params.size() ? graph.add_consuming(op, arguments)
                                                           : graph.add(op, {arguments.begin(), arguments.end()});
  if (folds_constants) {
    if (const std::optional<std::vector<ValueId>> folded = try_fold(graph, node)) return as_results(op, *folded);
  }
  return graph.result_count(node) == 1 && !op.returns_list ? Attr(graph.result(node)) : Attr(graph.results(node));
}

}  // namespace rewrite
