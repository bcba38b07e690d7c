// Pools and reductions. Vela makes copies, transpositions, rescales and tables as pools of 1 by 1.
#include <bit>
#include <numeric>

#include "backends/ethos_u/simulator/execute/accumulators.hpp"
#include "backends/ethos_u/simulator/execute/feature_maps.hpp"
#include "backends/ethos_u/simulator/execute/scaling.hpp"
#include "backends/ethos_u/simulator/faults.hpp"
#include "ir/eval/vectors.hpp"

namespace rewrite::ethos_u::npu {
namespace {

Values padded_input(const Pool& op, Memory& memory, std::int64_t padding) {
  return gather(memory, *op.input, op.window.y.sources(), op.window.x.sources(), op.input->shape.depth, padding);
}

/// Each result begins as `start`, and each tap of its window makes it `fold(result, value, y, x)`.
template <typename Fold>
Values fold_windows(const Values& input, const Window& window, std::int64_t start, const Fold& fold) {
  Values results({window.y.outputs, window.x.outputs, input.shape.depth});
  for_ranges(results.shape.pixels(), input.shape.depth * window.taps(), [&](IndexRange pixels) {
    std::ranges::fill(results.of(pixels), start);
    vectorized([&] {
      const std::int64_t depth = input.shape.depth;
      const std::int64_t height = window.y.taps();
      const std::int64_t width = window.x.taps();
      for (std::int64_t pixel = pixels.first; pixel < pixels.last; ++pixel) {
        const std::int64_t row = pixel / window.x.outputs;
        const std::int64_t column = pixel % window.x.outputs;
        std::int64_t* const result = results.at(row, column);
        for (std::int64_t y = 0; y < height; ++y) {
          for (std::int64_t x = 0; x < width; ++x) {
            const std::int64_t* const cell = input.at(window.y.place(row, y), window.x.place(column, x));
            for (std::int64_t c = 0; c < depth; ++c) result[c] = fold(result[c], cell[c], y, x);
          }
        }
      }
    });
  });
  return results;
}

template <typename Combine>
Values reduce_windows(const Pool& op, Memory& memory, std::int64_t padding, std::int64_t start,
                      const Combine& combine) {
  Values input = padded_input(op, memory, padding);
  if (op.window.y.padded_size() == op.window.y.outputs && op.window.x.padded_size() == op.window.x.outputs)
    return input;
  return fold_windows(
      input, op.window, start,
      [&](std::int64_t result, std::int64_t value, std::int64_t, std::int64_t) { return combine(result, value); });
}

Values window_sums(const Pool& op, Memory& memory) { return reduce_windows(op, memory, 0, 0, std::plus()); }

Values channel_sums(const Pool& op, Memory& memory) {
  Values sums = window_sums(op, memory);
  Values totals(op.output.shape);
  for (std::int64_t pixel = 0; std::int64_t& total : totals.elements) {
    const std::span<const std::int64_t> channels = sums.of({pixel, pixel + 1});
    total = std::reduce(channels.begin(), channels.end());
    ++pixel;
  }
  return totals;
}

/// For each output, how many of its taps meet the input.
std::vector<std::int64_t> real_taps(const Slide& slide) {
  const std::vector<std::int64_t> sources = slide.sources();
  std::vector<std::int64_t> counts(slide.outputs);
  for (std::int64_t output = 0; output < slide.outputs; ++output) {
    for (std::int64_t tap = 0; tap < slide.taps(); ++tap)
      counts[output] += sources[slide.place(output, tap)] >= 0 ? 1 : 0;
    if (counts[output] == 0) throw fault("it averages a window that lies wholly in the padding");
  }
  return counts;
}

Values averages(const Pool& op, Memory& memory) {
  Values sums = window_sums(op, memory);
  const std::vector<std::int64_t> widths = real_taps(op.window.x);
  std::int64_t pixel = 0;
  for (const std::int64_t height : real_taps(op.window.y)) {
    for (const std::int64_t width : widths) {
      const std::int64_t cells = height * width;
      const std::span<std::int64_t> channels = sums.of({pixel, pixel + 1});
      if (op.kind == Pool::Kind::ExactAverage) {
        for (std::int64_t& sum : channels) sum = (sum + ((sum < 0 ? -cells : cells) / 2)) / cells;
      } else {
        const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(cells - 1)));
        rescale(channels, {(((std::int64_t{1} << 30) + 1) << bits) / cells, 30 + bits});
      }
      ++pixel;
    }
  }
  return sums;
}

/// The index of the first maximum, above the low 16 bits of its value.
Values indices_of_maxima(const Pool& op, Memory& memory) {
  constexpr int kBits = 16;
  constexpr std::int64_t kMask = (1 << kBits) - 1;
  const bool is_along_x = op.kind == Pool::Kind::ArgMaxX;
  // With the index inverted below the value, the greatest key is that of the first maximum.
  Values keys = fold_windows(padded_input(op, memory, INT32_MIN), op.window, INT64_MIN,
                             [&](std::int64_t key, std::int64_t value, std::int64_t y, std::int64_t x) {
                               return std::max(key, value << kBits | (kMask - (is_along_x ? x : y)));
                             });
  for (std::int64_t& key : keys.elements) key = (~key & kMask) << kBits | (key >> kBits & kMask);
  return keys;
}

Values pooled(const Pool& op, Memory& memory) {
  using enum Pool::Kind;
  const auto greater = [](std::int64_t a, std::int64_t b) { return std::max(a, b); };
  const auto lesser = [](std::int64_t a, std::int64_t b) { return std::min(a, b); };
  switch (op.kind) {
    case Max: return reduce_windows(op, memory, INT32_MIN, INT64_MIN, greater);
    case Min: return reduce_windows(op, memory, INT32_MAX, INT64_MAX, lesser);
    case Sum: return window_sums(op, memory);
    case ExactAverage:
    case ScaledAverage: return averages(op, memory);
    case ChannelSum: return channel_sums(op, memory);
    case ArgMaxX:
    case ArgMaxY: return indices_of_maxima(op, memory);
    case None: break;
  }
  return Values(op.output.shape);
}

}  // namespace

void execute(const Pool& op, Machine& machine) {
  const Joining joining = op.kind == Pool::Kind::Max   ? Joining::Max
                          : op.kind == Pool::Kind::Min ? Joining::Min
                                                       : Joining::Sum;
  accumulate(pooled(op, machine.memory), joining, op.accumulation, op.output, machine);
}

}  // namespace rewrite::ethos_u::npu
