#include "ir/eval/flow.hpp"

#include <algorithm>

#include "ir/op_table.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

/// `inputs` begins with what is carried.
std::vector<Tensor> run_while(const Call& call, std::vector<Tensor> inputs, const RegionRunner& run) {
  for (std::int64_t turns = 0; run(call["test"].region(), inputs).front().at(0).boolean(); ++turns) {
    if (turns == kMaxLoopTurns) throw error("a loop has not ended after the limit of {} turns", kMaxLoopTurns);
    std::ranges::move(run(call["body"].region(), inputs), inputs.begin());
  }
  inputs.resize(call["carried"].list().size());
  return inputs;
}

std::vector<Tensor> run_scan(const Call& call, std::span<const Tensor> operands, std::span<const Type> types,
                             const RegionRunner& run) {
  const std::size_t carried = call["carried"].list().size();
  const std::size_t scanned = call["scanned"].list().size();
  const std::int64_t turns = operands[carried].type().dim(0);
  if (turns > kMaxLoopTurns) throw error("a loop of {} turns is past the limit of {}", turns, kMaxLoopTurns);
  std::vector<Tensor> inputs(operands.begin(), operands.end());
  std::vector<Tensor> results(types.size());
  for (std::size_t i = carried; i < types.size(); ++i) results[i] = Tensor::allocate(types[i]);
  for (std::int64_t turn = 0; turn < turns; ++turn) {
    for (std::size_t i = carried; i < carried + scanned; ++i) inputs[i] = row_of(operands[i], turn);
    const std::vector<Tensor> given = run(call["body"].region(), inputs);
    std::copy_n(given.begin(), carried, inputs.begin());
    for (std::size_t i = carried; i < given.size(); ++i) {
      std::ranges::copy(given[i].bytes().span(),
                        results[i].mutable_data<std::byte>().begin() + (turn * given[i].type().bytes()));
    }
  }
  std::copy_n(inputs.begin(), carried, results.begin());
  return results;
}

}  // namespace

std::vector<Tensor> evaluate_flow(const Graph& graph, NodeId node, std::span<const Tensor> operands,
                                  const RegionRunner& run) {
  const Call call{graph.op(node), graph.stored_arguments(node), graph.operand_types(node)};
  if (&call.op == &builtin_op("flow.cond"))
    return run(call[operands.front().at(0).boolean() ? "then" : "otherwise"].region(), operands.subspan(1));
  if (&call.op == &builtin_op("flow.while")) return run_while(call, {operands.begin(), operands.end()}, run);
  return run_scan(call, operands, graph.result_types(node), run);
}

Tensor row_of(const Tensor& rows, std::int64_t position) {
  const Type type = rows.type().with_shape(Shape(rows.shape().begin() + 1, rows.shape().end()));
  return {type, rows.bytes().slice(position * type.bytes(), type.bytes())};
}

}  // namespace rewrite
