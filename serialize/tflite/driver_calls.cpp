#include "serialize/tflite/driver_calls.hpp"

#include <cstring>

#include "serialize/tflite/listing.hpp"

namespace rewrite::tflite_file {
namespace {

/// The offsets in the arena of one subgraph's tensors.
class OfflinePlan {
 public:
  OfflinePlan(ModelFile& file, std::int64_t subgraph) {
    const Model& model = file.model();
    file.spend(count_of(model.metadata()) + count_of(model.subgraphs()));
    for (std::size_t i = 0; i < count_of(model.metadata()); ++i) {
      const Metadata& entry = *model.metadata()->Get(i);
      if (entry.name() != nullptr && entry.name()->string_view() == micro::kPlanMetadata)
        words_ = file.buffer(entry.buffer());
    }
    if (words_.empty()) throw error("the file has no `{}`, which places the NPU's tensors", micro::kPlanMetadata);
    std::size_t words = micro::kPlanHeaderWords;
    for (std::int64_t i = 0; std::cmp_less(i, count_of(model.subgraphs())); ++i) {
      if (i == subgraph) first_ = words;
      words += count_of(file.subgraph(i).tensors());
    }
    if (words_.size() < words * sizeof(std::int32_t))
      throw error("the file is damaged: its memory plan lacks some of the tensors");
  }

  /// The index has been checked.
  [[nodiscard]] std::int64_t offset_of(std::int64_t tensor) const {
    std::int32_t offset = 0;
    std::memcpy(&offset, words_.data() + ((first_ + tensor) * sizeof offset), sizeof offset);
    return offset;
  }

 private:
  Bytes words_;
  std::size_t first_ = 0;
};

}  // namespace

bool calls_driver(const OperatorKind& kind) {
  return opcode_of(kind) == Opcode::CUSTOM && kind.custom_name() != nullptr &&
         kind.custom_name()->string_view() == micro::kDriverOperator;
}

StoredCall read_driver_call(ModelFile& file, std::int64_t subgraph, const Shape& inputs, const Shape& outputs) {
  if (inputs.size() < micro::kDriverOperands || outputs.empty())
    throw error("the file is damaged: its operands or results are missing");
  const auto tensor = [&](std::int64_t index) -> const Tensor& {
    return entry_of(file.subgraph(subgraph).tensors(), index, "tensor");
  };
  const auto contents = [&](std::int64_t index) {
    const rewrite::Tensor stored = file.contents_of(tensor(index));
    return stored ? stored.bytes() : Bytes();
  };
  StoredCall stored{{.commands = contents(inputs[0]),
                     .constants = contents(inputs[1]),
                     .scratch_bytes = file.type_of(tensor(inputs[2])).bytes(),
                     .fast_scratch_bytes = inputs[3] == inputs[2] ? 0 : file.type_of(tensor(inputs[3])).bytes()}};
  const OfflinePlan plan(file, subgraph);
  const auto add_ports = [&](std::span<const std::int64_t> ports, std::vector<Type>& types, Shape& offsets) {
    for (const std::int64_t index : ports) {
      if (tensor(index).is_variable()) throw error("it keeps state in tensor {}, which is not supported", index);
      const std::int64_t bytes = types.emplace_back(file.type_of(tensor(index))).bytes();
      const std::int64_t offset = offsets.emplace_back(plan.offset_of(index) - plan.offset_of(inputs[2]));
      if (plan.offset_of(inputs[2]) < 0 || offset < 0 || offset + bytes > stored.call.scratch_bytes)
        throw error("the memory plan puts tensor {} outside the scratch, where the NPU looks for it", index);
    }
  };
  add_ports(std::span(inputs).subspan(micro::kDriverOperands), stored.inputs, stored.call.input_offsets);
  add_ports(outputs, stored.outputs, stored.call.output_offsets);
  return stored;
}

}  // namespace rewrite::tflite_file
