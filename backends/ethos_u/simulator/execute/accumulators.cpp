#include "backends/ethos_u/simulator/execute/accumulators.hpp"

#include <cstring>
#include <utility>

#include "backends/ethos_u/simulator/execute/feature_maps.hpp"
#include "backends/ethos_u/simulator/execute/output.hpp"
#include "backends/ethos_u/simulator/execute/scaling.hpp"
#include "backends/ethos_u/simulator/faults.hpp"
#include "ir/eval/vectors.hpp"

namespace rewrite::ethos_u::npu {
namespace {

struct ChannelRecords {
  std::vector<std::int64_t> biases;
  ChannelScaler scaler;
};

ChannelRecords read_records(const ChannelScales& format, std::int64_t depth, Memory& memory) {
  std::vector<std::int64_t> biases(depth);
  std::vector<Scale> scales(depth);
  std::int64_t first_channel = 0;
  for (const Block& stream : format.streams) {
    const char* record = memory.read(stream, "the stream of scales").data();
    for (std::int64_t channel = first_channel++; channel < depth; channel += std::ssize(format.streams)) {
      unsigned __int128 bits = 0;
      std::memcpy(&bits, record, ChannelScales::kRecordBytes);
      const auto multiplier =
          static_cast<std::int64_t>(bits >> format.bias_bits & ((1ULL << format.multiplier_bits) - 1));
      biases[channel] = sign_extended(static_cast<std::uint64_t>(bits), format.bias_bits);
      scales[channel] = {multiplier, record[format.shift_byte] & 63, format.rounding};
      record += ChannelScales::kRecordBytes;
    }
  }
  return {std::move(biases), ChannelScaler(std::move(scales))};
}

std::optional<Values> starting_values(const Accumulation& accumulation, Extent shape, Machine& machine) {
  std::optional<Values> kept = std::exchange(machine.accumulators, std::nullopt);
  if (accumulation.start) return load(machine, *accumulation.start);
  if (!accumulation.continues) return std::nullopt;
  if (!kept || kept->shape != shape) {
    throw fault("it adds to accumulators of the shape {}, which the last operation didn't leave", to_string(shape));
  }
  return kept;
}

void join(std::span<std::int64_t> sums, std::span<const std::int64_t> starts, Joining joining) {
  std::ranges::transform(sums, starts, sums.begin(), [joining](std::int64_t sum, std::int64_t start) {
    if (joining == Joining::Sum) return wrapping_sum(sum, start);
    return joining == Joining::Max ? std::max(sum, start) : std::min(sum, start);
  });
}

void fit_accumulators(std::span<std::int64_t> sums, const Accumulation& accumulation) {
  if (magnitude_bits(sums) < accumulation.bits) return;
  if (!accumulation.wraps) throw fault("a sum overflows its {}-bit accumulator", accumulation.bits);
  for (std::int64_t& sum : sums) sum = sign_extended(sum, accumulation.bits);
}

void add_biases(std::span<std::int64_t> sums, std::span<const std::int64_t> biases) {
  vectorized([&] {
    for (std::size_t first = 0, depth = biases.size(); first < sums.size(); first += depth) {
      for (std::size_t c = 0; c < depth; ++c) sums[first + c] += biases[c];
    }
  });
}

}  // namespace

void accumulate(Values sums, Joining joining, const Accumulation& accumulation, const Output& output,
                Machine& machine) {
  std::optional<Values> starts = starting_values(accumulation, sums.shape, machine);
  std::optional<ChannelRecords> records;
  if (const auto* format = std::get_if<ChannelScales>(&accumulation.scaling)) {
    records = read_records(*format, sums.shape.depth, machine.memory);
  }
  if (accumulation.is_continued) machine.accumulators.emplace(sums.shape);
  OutputStage stage(output, machine);
  for_ranges(sums.shape.pixels(), sums.shape.depth, [&](IndexRange pixels) {
    const std::span<std::int64_t> part = sums.of(pixels);
    if (starts) join(part, starts->of(pixels), joining);
    fit_accumulators(part, accumulation);
    if (accumulation.is_continued) std::ranges::copy(part, machine.accumulators->of(pixels).begin());
    if (!accumulation.has_output) return;
    if (records) {
      add_biases(part, records->biases);
      if (accumulation.wraps) fit_accumulators(part, accumulation);
      records->scaler.rescale(part);
    } else {
      rescale(part, std::get<Scale>(accumulation.scaling));
    }
    stage.activate(part);
  });
  stage.write(std::move(sums));
}

}  // namespace rewrite::ethos_u::npu
