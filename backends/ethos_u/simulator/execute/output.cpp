#include "backends/ethos_u/simulator/execute/output.hpp"

#include <cstring>

#include "backends/ethos_u/simulator/execute/feature_maps.hpp"
#include "backends/ethos_u/simulator/faults.hpp"
#include "ir/eval/vectors.hpp"

namespace rewrite::ethos_u::npu {
namespace {

std::vector<std::int64_t> read_table(const Table& table, Memory& memory) {
  const int bytes = table.entry.bytes;
  const char* stored = memory.read({kInternalRegion, table.address, table.entries() * bytes}, "the table").data();
  std::vector<std::int64_t> entries(table.entries());
  for (std::int64_t& entry : entries) {
    std::memcpy(&entry, stored, bytes);
    entry = table.entry.wrap(entry);
    stored += bytes;
  }
  return entries;
}

Values rearranged(const Values& values, const Output& output) {
  std::array<std::int64_t, 3> strides{values.shape.width * values.shape.depth, values.shape.depth, 1};
  std::int64_t origin = 0;
  if (const auto axis = output.reversed_axis) {
    origin = (values.shape.sizes()[*axis] - 1) * strides[*axis];
    strides[*axis] = -strides[*axis];
  }
  Values moved(output.map.shape);
  auto to = moved.elements.begin();
  for (std::int64_t row = 0; row < moved.shape.height; ++row) {
    for (std::int64_t column = 0; column < moved.shape.width; ++column) {
      const std::int64_t first = origin + (row * strides[output.axes[0]]) + (column * strides[output.axes[1]]);
      for (std::int64_t c = 0; c < moved.shape.depth; ++c)
        *to++ = values.elements[first + (c * strides[output.axes[2]])];
    }
  }
  return moved;
}

}  // namespace

OutputStage::OutputStage(const Output& output, Machine& machine) : output_(output), machine_(machine) {
  if (output.table) table_ = read_table(*output.table, machine.memory);
}

void OutputStage::activate(std::span<std::int64_t> values) const {
  if (output_.must_fit) {
    const auto [low, high] = std::ranges::minmax(values);
    if (!output_.map.type.range().covers({low, high})) {
      throw unknown("a result beyond {} bits, which the chip may wrap or saturate", output_.map.type.bits());
    }
  }
  vectorized([&] {
    const std::int64_t zero_point = output_.map.zero_point;
    const Interval limits = output_.clamp.value_or(Interval{INT64_MIN, INT64_MAX});
    for (std::int64_t& value : values)
      value = std::min(std::max(wrapping_sum(value, zero_point), limits.low), limits.high);
  });
  if (output_.table) look_up(values);
}

void OutputStage::look_up(std::span<std::int64_t> values) const {
  constexpr int kFractionBits = 7;
  constexpr std::int64_t kOne = 1 << kFractionBits;
  const Table::Kind kind = output_.table->kind;
  const auto [lowest, highest] = output_.table->index.range();
  for (std::int64_t& value : values) {
    const std::int64_t index = wrapping_difference(value, lowest) & (highest - lowest);
    if (kind == Table::Kind::Direct) {
      value = table_[index];
      continue;
    }
    const std::int64_t* const pair = &table_[2 * (index >> kFractionBits)];
    value = (pair[0] * kOne) + (pair[1] * (index & (kOne - 1)));
    if (kind != Table::Kind::Fractional) value = (value + (kOne / 2)) >> kFractionBits;
    if (kind == Table::Kind::RoundedAndClamped) value = std::clamp(value, lowest, highest);
  }
}

void OutputStage::write(Values values) {
  if (output_.reversed_axis || !std::ranges::is_sorted(output_.axes)) values = rearranged(values, output_);
  store(machine_, output_.map, std::move(values));
  if (output_.destroys_tables) machine_.memory[kInternalRegion].forget();
}

}  // namespace rewrite::ethos_u::npu
