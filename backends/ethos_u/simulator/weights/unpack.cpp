#include "backends/ethos_u/simulator/weights/unpack.hpp"

#include <algorithm>
#include <span>

#include "backends/ethos_u/simulator/faults.hpp"
#include "backends/ethos_u/simulator/weights/compression.hpp"

namespace rewrite::ethos_u::npu {
namespace {

/// Nine bits with the sign, and the greatest offset of a palette.
constexpr std::int64_t kGreatestWeight = (511 + 31) / 2;
constexpr std::int64_t kFillerTap = -1;

/// The taps of a part of the kernel, each as its row-major index in the whole.
using Subkernel = std::vector<std::int64_t>;

/// Hands a core's weights to the kernel, in the order in which the core consumes them.
class WeightFeed {
 public:
  WeightFeed(std::span<const std::int16_t> weights, Kernel& kernel) : rest_(weights), kernel_(kernel) {}

  /// The next `count` are those of neighbouring inputs. Any that lie outside the kernel are fillers.
  void place(std::int64_t output, std::int64_t tap, std::int64_t input, std::int64_t count) {
    if (std::ssize(rest_) < count) throw fault("it has fewer weights than its kernel takes");
    const KernelShape& shape = kernel_.shape();
    if (output < shape.outputs && tap != kFillerTap) {
      kernel_.set(output, tap, input, rest_.data(), std::min(count, shape.inputs - input));
    }
    rest_ = rest_.subspan(count);
  }

  void expect_end() const {
    if (!rest_.empty()) throw fault("it has more weights than its kernel takes");
  }

 private:
  std::span<const std::int16_t> rest_;
  Kernel& kernel_;
};

std::vector<Subkernel> subkernels_of(const WeightLayout& layout, const U55Order& /*order*/) {
  const KernelShape& shape = layout.shape;
  std::vector<Subkernel> parts;
  for (std::int64_t top = 0; top < shape.height; top += layout.subkernel_height) {
    for (std::int64_t left = 0; left < shape.width; left += layout.subkernel_width) {
      Subkernel& taps = parts.emplace_back();
      for (std::int64_t y = top; y < std::min(top + layout.subkernel_height, shape.height); ++y) {
        for (std::int64_t x = left; x < std::min(left + layout.subkernel_width, shape.width); ++x) {
          taps.push_back((y * shape.width) + x);
        }
      }
      taps.resize(aligned(taps.size(), layout.tap_group), kFillerTap);
    }
  }
  return parts;
}

/// Phase by phase, and in each the odd rows run backwards.
Subkernel winding_taps(const WeightLayout& layout, const U85Order& order, std::int64_t top, std::int64_t left) {
  const std::int64_t bottom = std::min(top + layout.subkernel_height, layout.shape.height);
  const std::int64_t right = std::min(left + layout.subkernel_width, layout.shape.width);
  Subkernel taps;
  for (std::int64_t phase = 0; phase < order.row_phases * order.column_phases; ++phase) {
    Subkernel columns;
    for (std::int64_t x = left + (phase % order.column_phases); x < right; x += order.column_phases) {
      columns.push_back(x);
    }
    for (std::int64_t y = top + (phase / order.column_phases); y < bottom; y += order.row_phases) {
      for (const std::int64_t x : columns) taps.push_back((y * layout.shape.width) + x);
      std::ranges::reverse(columns);
    }
  }
  return taps;
}

std::vector<Subkernel> subkernels_of(const WeightLayout& layout, const U85Order& order) {
  std::vector<Subkernel> parts;
  for (std::int64_t left = 0; left < layout.shape.width; left += layout.subkernel_width) {
    for (std::int64_t top = 0; top < layout.shape.height; top += layout.subkernel_height) {
      Subkernel taps = winding_taps(layout, order, top, left);
      taps.resize(aligned(taps.size(), layout.tap_group), kFillerTap);
      Subkernel& spaced = parts.emplace_back();
      for (auto group = taps.begin(); group != taps.end(); group += layout.tap_group) {
        spaced.insert(spaced.end(), group, group + layout.tap_group);
        spaced.insert(spaced.end(), order.tap_gap, kFillerTap);
      }
    }
  }
  return parts;
}

/// The inner loops are the same on all chips too: taps, runs of inputs, and the outputs that a core computes at once.
void feed_subkernel(WeightFeed& feed, const Subkernel& taps, std::span<const std::int64_t> outputs,
                    std::int64_t first_input, std::int64_t inputs, std::int64_t run) {
  for (const std::int64_t tap : taps) {
    for (std::int64_t input = first_input; input < first_input + inputs; input += run) {
      for (const std::int64_t output : outputs) feed.place(output, tap, input, run);
    }
  }
}

/// What one core does with a block of outputs.
struct OutputBlock {
  std::vector<std::vector<std::int64_t>> groups;  ///< of outputs that it computes at once
  std::int64_t input_unit;
  std::int64_t input_run;
  bool is_backwards = false;  ///< whether it starts with the last block of inputs
};

void feed_block(WeightFeed& feed, const WeightLayout& layout, const std::vector<Subkernel>& subkernels,
                const OutputBlock& block) {
  const std::int64_t input_blocks = ceil_div(layout.shape.inputs, layout.input_block);
  for (std::int64_t turn = 0; turn < input_blocks; ++turn) {
    const std::int64_t first = (block.is_backwards ? input_blocks - 1 - turn : turn) * layout.input_block;
    const std::int64_t end = std::min(first + layout.input_block, layout.shape.inputs);
    for (const Subkernel& taps : subkernels) {
      for (std::int64_t input = first; input < end; input += block.input_unit) {
        for (const auto& outputs : block.groups) {
          feed_subkernel(feed, taps, outputs, input, block.input_unit, block.input_run);
        }
      }
    }
  }
}

void feed_core(WeightFeed& feed, const WeightLayout& layout, const U55Order& order, std::int64_t core) {
  const KernelShape& shape = layout.shape;
  const auto share_of = [&](std::int64_t channels) { return (channels + layout.cores - 1 - core) / layout.cores; };
  const std::int64_t block_size = share_of(layout.output_block);
  if (block_size == 0) throw fault("its blocks leave core {} no channel", core);
  const std::int64_t run = shape.is_depthwise ? 1 : 8;
  const std::int64_t unit = shape.is_depthwise || order.is_kernel_first ? run : layout.input_block;
  const std::vector<Subkernel> subkernels = subkernels_of(layout, order);
  for (std::int64_t first = 0; first < share_of(shape.outputs); first += block_size) {
    const std::int64_t end = std::min(first + block_size, share_of(shape.outputs));
    OutputBlock block{.input_unit = unit, .input_run = run};
    for (std::int64_t group = first; group < end; group += order.output_group) {
      std::vector<std::int64_t>& outputs = block.groups.emplace_back();
      for (std::int64_t own = group; own < group + order.output_group; ++own) {
        outputs.push_back(own < end ? (own * layout.cores) + core : shape.outputs);
      }
    }
    feed_block(feed, layout, subkernels, block);
  }
  feed.expect_end();
}

void feed_core(WeightFeed& feed, const WeightLayout& layout, const U85Order& order, std::int64_t core) {
  constexpr std::int64_t kOutputsInTurn = 4;
  const KernelShape& shape = layout.shape;
  const std::vector<Subkernel> subkernels = subkernels_of(layout, order);
  for (std::int64_t first = 0; first < shape.outputs; first += layout.output_block) {
    const std::int64_t end = std::min(first + layout.output_block, shape.outputs);
    OutputBlock block{.input_unit = order.input_unit, .input_run = order.input_run};
    block.is_backwards = first / layout.output_block % 2 == 1;
    for (std::int64_t unit = first; unit < end; unit += order.output_unit) {
      std::vector<std::int64_t>& outputs = block.groups.emplace_back();
      for (std::int64_t output = unit; output < unit + order.output_unit; ++output) {
        if ((output - unit) / kOutputsInTurn % layout.cores != core) continue;
        outputs.push_back(output < end ? output : shape.outputs);
      }
    }
    feed_block(feed, layout, subkernels, block);
  }
  if (!order.is_fast) feed.expect_end();
}

/// The weights of each core.
std::vector<std::vector<std::int16_t>> expand_streams(const WeightLayout& layout,
                                                      const std::vector<std::string>& streams) {
  const auto most = static_cast<std::int64_t>(most_weights(layout));
  std::vector<std::vector<std::int16_t>> cores;
  if (layout.is_fast()) {
    const auto& order = std::get<U85Order>(layout.order);
    const std::vector<std::int16_t> shared = expand_fast_weights(streams.front(), most);
    const std::int64_t turn = order.output_unit * order.input_unit * layout.tap_group / layout.cores;
    cores.resize(layout.cores);
    for (std::int64_t at = 0; at + turn <= std::ssize(shared); at += turn) {
      std::vector<std::int16_t>& own = cores[at / turn % layout.cores];
      own.insert(own.end(), shared.begin() + at, shared.begin() + at + turn);
    }
    return cores;
  }
  cores.reserve(streams.size());
  for (const std::string& stream : streams) cores.push_back(expand_standard_weights(stream, most));
  return cores;
}

}  // namespace

double most_weights(const WeightLayout& layout) {
  const KernelShape& shape = layout.shape;
  const auto* u85 = std::get_if<U85Order>(&layout.order);
  const std::int64_t unit =
      u85 != nullptr ? u85->output_unit : std::get<U55Order>(layout.order).output_group * layout.cores;
  const std::int64_t block = std::min(layout.output_block, shape.outputs);
  const std::int64_t outputs = (ceil_div(shape.outputs, block) + layout.cores - 1) * ceil_div(block, unit) * unit;
  const std::int64_t inputs = shape.is_depthwise ? 1 : ceil_div(shape.inputs, layout.input_block) * layout.input_block;
  const std::int64_t part =
      std::min(shape.height, layout.subkernel_height) * std::min(shape.width, layout.subkernel_width);
  const std::int64_t taps = ceil_div(shape.height, layout.subkernel_height) *
                            ceil_div(shape.width, layout.subkernel_width) * ceil_div(part, layout.tap_group) *
                            (layout.tap_group + (u85 != nullptr ? u85->tap_gap : 0));
  return static_cast<double>(outputs * inputs) * static_cast<double>(taps);
}

Kernel unpack_kernel(const WeightLayout& layout, const std::vector<std::string>& streams) {
  Kernel kernel(layout.shape, kGreatestWeight);
  std::int64_t core = 0;
  for (const std::vector<std::int16_t>& weights : expand_streams(layout, streams)) {
    WeightFeed feed(weights, kernel);
    std::visit([&](const auto& order) { feed_core(feed, layout, order, core); }, layout.order);
    ++core;
  }
  return kernel;
}

std::shared_ptr<const Kernel> KernelCache::unpack(const WeightLayout& layout, std::vector<std::string> streams) {
  auto key = std::pair(layout, std::move(streams));
  // Runs on other threads are about to need the same kernel, so they may as well wait for it.
  const std::scoped_lock lock(guard_);
  if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
  auto kernel = std::make_shared<const Kernel>(unpack_kernel(layout, key.second));
  if (room_ > 0) {
    room_ -= kernel->size() * static_cast<std::int64_t>(sizeof(std::int16_t));
    for (const std::string& stream : key.second) room_ -= std::ssize(stream);
    kernels_.emplace(std::move(key), kernel);
  }
  return kernel;
}

}  // namespace rewrite::ethos_u::npu
