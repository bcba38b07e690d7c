// Copies. With indices on one side, they gather or scatter.
#include <cstring>

#include "backends/ethos_u/simulator/execute/machine.hpp"
#include "backends/ethos_u/simulator/faults.hpp"

namespace rewrite::ethos_u::npu {
namespace {

std::vector<std::uint32_t> row_of_indices(const Copy& op, std::int64_t outer, Memory& memory) {
  if (!op.indices) return {};
  const Block row{op.indices->region, op.indices->address + (outer * op.indices->row_stride),
                  op.inner_count * kInt32.bytes};
  std::vector<std::uint32_t> indices(op.inner_count);
  std::memcpy(indices.data(), memory.read(row, "the list of indices").data(), row.bytes);
  if (const std::uint32_t highest = std::ranges::max(indices); highest > op.indices->highest) {
    throw fault("the index {} is outside 0 to {}", static_cast<std::int32_t>(highest), op.indices->highest);
  }
  return indices;
}

}  // namespace

void execute(const Copy& op, Machine& machine) {
  const Region& source = machine.memory[op.source.region];
  Region& destination = machine.memory[op.destination.region];
  for (std::int64_t outer = 0; outer < op.outer_count; ++outer) {
    const std::vector<std::uint32_t> indices = row_of_indices(op, outer, machine.memory);
    for (std::int64_t inner = 0; inner < op.inner_count; ++inner) {
      const auto address = [&](const Copy::Side& side) {
        return side.address + (outer * side.outer_stride) +
               ((side.is_indexed ? indices[inner] : inner) * side.inner_stride);
      };
      destination.copy_from(source, address(op.source), address(op.destination), op.run_bytes);
    }
  }
}

}  // namespace rewrite::ethos_u::npu
