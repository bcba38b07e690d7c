#include "backends/ethos_u/simulator/overlap.hpp"

#include "backends/ethos_u/simulator/faults.hpp"

namespace rewrite::ethos_u::npu {
namespace {

/// Each run of neighbouring bytes, from its first to its last, in the order of the elements.
std::vector<Interval> byte_runs(const FeatureMap& map) {
  std::vector<Interval> runs;
  for (std::int64_t row = 0; row < map.shape.height; ++row) {
    for (std::int64_t column = 0; column < map.shape.width; ++column) {
      for (std::int64_t channel = 0; channel < map.shape.depth; channel += kBrickDepth) {
        const std::int64_t first = map.address(row, column) + map.channel_offset(channel);
        if (runs.empty() || runs.back().high + 1 != first) runs.push_back({first});
        runs.back().high = first + (std::min(kBrickDepth, map.shape.depth - channel) * map.type.bytes) - 1;
      }
    }
  }
  return runs;
}

bool share_a_byte(std::vector<Interval> ours, std::vector<Interval> theirs) {
  std::ranges::sort(ours, {}, &Interval::low);
  std::ranges::sort(theirs, {}, &Interval::low);
  for (auto our = ours.begin(), their = theirs.begin(); our != ours.end() && their != theirs.end();) {
    if (our->low <= their->high && their->low <= our->high) return true;
    ++(our->high < their->low ? our : their);
  }
  return false;
}

void check_input(const FeatureMap& input, const FeatureMap& output, bool is_pointwise) {
  const Block read = input.bounds();
  const Block written = output.bounds();
  if (read.region != written.region || read.end() <= written.address || written.end() <= read.address) return;
  std::vector<Interval> reads = byte_runs(input);
  std::vector<Interval> writes = byte_runs(output);
  if (is_pointwise && input.shape == output.shape && reads == writes) return;
  if (share_a_byte(std::move(reads), std::move(writes))) {
    throw fault("its OFM overwrites its {} while that is being read", input.name);
  }
}

}  // namespace

void check_overlap(const Operation& operation) {
  if (const auto* convolution = std::get_if<Convolution>(&operation)) {
    check_input(convolution->input, convolution->output.map,
                convolution->is_depthwise && convolution->window.taps() == 1);
  } else if (const auto* pool = std::get_if<Pool>(&operation); pool != nullptr && pool->input) {
    check_input(*pool->input, pool->output.map, pool->window.taps() == 1);
  } else if (const auto* elementwise = std::get_if<Elementwise>(&operation)) {
    for (const Operand& operand : elementwise->operands) {
      if (const auto* map = std::get_if<FeatureMap>(&operand.source)) check_input(*map, elementwise->output.map, true);
    }
  }
}

}  // namespace rewrite::ethos_u::npu
