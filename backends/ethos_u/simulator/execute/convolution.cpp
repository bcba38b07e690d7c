// Convolutions, depthwise ones, and matrix products.
#include "backends/ethos_u/simulator/execute/accumulators.hpp"
#include "backends/ethos_u/simulator/execute/feature_maps.hpp"
#include "backends/ethos_u/simulator/execute/products.hpp"
#include "backends/ethos_u/simulator/weights/unpack.hpp"

namespace rewrite::ethos_u::npu {
namespace {

std::shared_ptr<const Kernel> kernel_of(const Weights& weights, Machine& machine) {
  std::vector<std::string> streams;
  streams.reserve(weights.streams.size());
  for (const Block& stream : weights.streams)
    streams.emplace_back(machine.memory.read(stream, "the stream of weights"));
  return machine.kernels.unpack(weights.layout, std::move(streams));
}

/// Each column of the map holds the weights of one output.
std::shared_ptr<const Kernel> kernel_of(const FeatureMap& matrix, Machine& machine) {
  const Values values = load(machine, matrix);
  const KernelShape shape{.inputs = matrix.shape.depth, .outputs = matrix.shape.width};
  auto kernel = std::make_shared<Kernel>(shape, matrix.range().magnitude());
  for (std::int64_t output = 0; output < shape.outputs; ++output) {
    kernel->set(output, 0, 0, values.at(0, output), shape.inputs);
  }
  return kernel;
}

/// Sums inputs of the type `T` in a type twice as wide, and adds those sums to the totals before they can overflow.
template <typename T>
class Convolver {
 public:
  Convolver(const Convolution& op, const Kernel& kernel, std::int64_t terms_at_once, Memory& memory)
      : window_(op.window),
        kernel_(kernel),
        terms_at_once_(terms_at_once),
        input_(gather<T>(memory, op.input, window_.y.sources(), window_.x.sources(),
                         aligned(op.input.shape.depth, op.is_depthwise ? Kernel::kGroup : 2))),
        totals_(op.output.shape) {
    for (std::int64_t y = 0; y < window_.y.taps(); ++y) {
      for (std::int64_t x = 0; x < window_.x.taps(); ++x) {
        const std::int64_t tap = input_.at(window_.y.place(0, y), window_.x.place(0, x)) - input_.at(0, 0);
        for (std::int64_t input = 0; input < kernel.shape().inputs; input += 2) offsets_.push_back(tap + input);
      }
    }
  }

  Values totals() && {
    constexpr std::int64_t kProductsForElement = 32;
    const std::int64_t tiles = ceil_div(totals_.shape.pixels(), kPixelsAtOnce);
    const std::int64_t work = kPixelsAtOnce * (totals_.shape.depth + (kernel_.size() / kProductsForElement));
    for_ranges(tiles, work, [&](IndexRange range) {
      vectorized([&] {
        for (std::int64_t tile = range.first; tile < range.last; ++tile) add_tile(tile * kPixelsAtOnce);
      });
    });
    return std::move(totals_);
  }

 private:
  void add_tile(std::int64_t first_pixel) {
    const Extent shape = totals_.shape;
    const std::int64_t pixels = std::min<std::int64_t>(kPixelsAtOnce, shape.pixels() - first_pixel);
    WindowCorners<T> corners;
    for (std::int64_t i = 0; i < std::ssize(corners); ++i) {
      const std::int64_t pixel = first_pixel + std::min(i, pixels - 1);
      corners[i] = input_.at(window_.y.place(pixel / shape.width, 0), window_.x.place(pixel % shape.width, 0));
    }
    for (std::int64_t group = 0; group < kernel_.groups(); ++group) {
      const std::int64_t channel = group * Kernel::kGroup;
      std::int64_t* const totals = &totals_.elements[(first_pixel * shape.depth) + channel];
      for (std::int64_t term = 0; term < std::ssize(offsets_); term += terms_at_once_) {
        const auto offsets = std::span(offsets_).subspan(term, std::min(terms_at_once_, std::ssize(offsets_) - term));
        if (kernel_.shape().is_depthwise) {
          const std::int16_t* const weights = kernel_.group(group) + (term * Kernel::kGroup);
          for (std::int64_t i = 0; i < pixels; ++i) {
            add(sum_taps(corners[i] + channel, offsets, weights), totals + (i * shape.depth), shape.depth - channel);
          }
        } else {
          const auto sums = sum_pairs(corners, offsets, kernel_.group(group) + (term * 2 * Kernel::kGroup));
          for (std::int64_t i = 0; i < pixels; ++i) add(sums[i], totals + (i * shape.depth), shape.depth - channel);
        }
      }
    }
  }

  /// With a constant count, the usual case needs no loop.
  template <typename Sums>
  static void add(const Sums& sums, std::int64_t* totals, std::int64_t channels_left) {
    if (channels_left >= Kernel::kGroup) {
      for (std::int64_t c = 0; c < Kernel::kGroup; ++c) totals[c] += sums[c];
    } else {
      for (std::int64_t c = 0; c < channels_left; ++c) totals[c] += sums[c];
    }
  }

  const Window& window_;
  const Kernel& kernel_;
  std::int64_t terms_at_once_;
  Grid<T> input_;
  Values totals_;
  /// A term is a pair of inputs, or a tap of a depthwise kernel. This is how far each is from the window's corner.
  std::vector<std::int64_t> offsets_;
};

Values convolve(const Convolution& op, const Kernel& kernel, Memory& memory) {
  const Interval inputs = op.input.range();
  const std::int64_t greatest_term = 2 * inputs.magnitude() * kernel.magnitude();
  if (kInt16.range().covers(inputs) && greatest_term <= INT32_MAX) {
    return Convolver<std::int16_t>(op, kernel, INT32_MAX / greatest_term, memory).totals();
  }
  return Convolver<std::int32_t>(op, kernel, INT64_MAX / greatest_term, memory).totals();
}

}  // namespace

void execute(const Convolution& op, Machine& machine) {
  const auto kernel = std::visit([&](const auto& weights) { return kernel_of(weights, machine); }, op.weights);
  accumulate(convolve(op, *kernel, machine.memory), Joining::Sum, op.accumulation, op.output, machine);
}

}  // namespace rewrite::ethos_u::npu
