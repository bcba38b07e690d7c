#include "ir/copier.hpp"

namespace rewrite {

void GraphCopier::copy(NodeId node) {
  // Every order lists inputs and outputs in their own order, so a cursor finds their entries.
  if (inputs_copied_ < from_.inputs().size() && from_.producer(from_.inputs()[inputs_copied_].value) == node) {
    const Input& input = from_.inputs()[inputs_copied_++];
    map(input.value, to_.add_input(input.name, from_.type(input.value), input.state));
    return;
  }
  if (outputs_copied_ < from_.outputs().size() && from_.outputs()[outputs_copied_].node == node) {
    const Output& output = from_.outputs()[outputs_copied_++];
    to_.add_output((*this)[from_.value_of(output)], output.updates);
    return;
  }
  std::vector<ValueId> operands;
  for (const ValueId operand : from_.operands(node)) operands.push_back((*this)[operand]);
  const NodeId added = to_.add_copy(from_, node, operands);
  for (std::size_t i = 0; i < from_.result_count(node); ++i) map(from_.result(node, i), to_.result(added, i));
}

std::vector<Attr> GraphCopier::arguments(NodeId node) const {
  std::vector<Attr> mapped = from_.arguments(node);
  for (Attr& argument : mapped) argument = argument.map_values([&](ValueId value) { return (*this)[value]; });
  return mapped;
}

}  // namespace rewrite
