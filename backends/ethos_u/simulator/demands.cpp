#include "backends/ethos_u/simulator/demands.hpp"

#include "backends/ethos_u/simulator/weights/unpack.hpp"

namespace rewrite::ethos_u::npu {
namespace {

/// A weight takes 2 bytes, where another element may take 8.
constexpr double kWeightsInElement = 4;

constexpr double kStepsToStart = 4096;
constexpr double kStepsForElement = 4;
constexpr double kStepsForWeight = 16;
/// Products, or bytes of a copy.
constexpr double kVectorInStep = 16;

double rounded_up(std::int64_t count, std::int64_t unit) { return static_cast<double>(ceil_div(count, unit) * unit); }

class DemandCounter {
 public:
  void operator()(const Convolution& op) {
    const std::int64_t depth = op.input.shape.depth;
    const double filters = rounded_up(op.output.shape.depth, Kernel::kGroup);
    const double weights =
        filters * static_cast<double>(op.window.taps()) * (op.is_depthwise ? 1 : rounded_up(depth, 2));
    add_window(op.window, op.input, rounded_up(depth, op.is_depthwise ? Kernel::kGroup : 2));
    add_array(weights, kWeightsInElement);
    found.steps += weights * static_cast<double>(op.output.shape.pixels()) / kVectorInStep;
    if (const auto* stored = std::get_if<Weights>(&op.weights)) {
      add_array(most_weights(stored->layout), kWeightsInElement);
      found.steps += most_weights(stored->layout) * kStepsForWeight;
      for (const Block& stream : stored->streams) {
        found.blocks.push_back(stream);
        found.steps += static_cast<double>(stream.bytes) * kStepsForWeight;
      }
    } else {
      add_map(std::get<FeatureMap>(op.weights));
    }
    add_accumulation(op.accumulation);
    add_map(op.output.map);
  }

  void operator()(const Pool& op) {
    if (op.input) {
      const auto depth = static_cast<double>(op.input->shape.depth);
      add_window(op.window, *op.input, depth);
      found.steps += (depth + kStepsForElement) * static_cast<double>(op.output.shape.pixels()) *
                     static_cast<double>(op.window.taps());
    }
    add_accumulation(op.accumulation);
    add_map(op.output.map);
  }

  void operator()(const Elementwise& op) {
    for (const Operand& operand : op.operands) {
      if (const auto* map = std::get_if<FeatureMap>(&operand.source)) add_map(*map);
    }
    add_map(op.output.map);
  }

  void operator()(const Resize& op) {
    found.blocks.push_back(op.input.bounds());
    for (int corner = 0; corner < 4; ++corner) add_array(static_cast<double>(op.output.shape.size()));
    add_map(op.output.map);
  }

  void operator()(const Copy& op) {
    for (const Copy::Side& side : {op.source, op.destination}) {
      const std::int64_t inner = side.inner_stride * (side.is_indexed ? op.indices->highest : op.inner_count - 1);
      add_runs({side.region, side.address, op.run_bytes}, inner, side.outer_stride * (op.outer_count - 1));
    }
    if (const auto& rows = op.indices) {
      add_runs({rows->region, rows->address, op.inner_count * kInt32.bytes}, 0,
               rows->row_stride * (op.outer_count - 1));
    }
    const auto runs = static_cast<double>(op.inner_count * op.outer_count);
    found.steps += runs * (kStepsForWeight + (static_cast<double>(op.run_bytes) / kVectorInStep));
  }

  Demands found{.steps = kStepsToStart};

 private:
  void add_array(double elements, double packed = 1) {
    found.elements = std::max(found.elements, elements / packed);
    found.steps += elements * kStepsForElement;
  }

  void add_map(const FeatureMap& map) {
    found.blocks.push_back(map.bounds());
    add_array(static_cast<double>(map.shape.size()));
  }

  void add_window(const Window& window, const FeatureMap& input, double depth) {
    found.blocks.push_back(input.bounds());
    add_array(static_cast<double>(window.y.padded_size() * window.x.padded_size()) * depth);
  }

  void add_accumulation(const Accumulation& sums) {
    if (sums.start) add_map(*sums.start);
    if (const auto* scales = std::get_if<ChannelScales>(&sums.scaling)) {
      found.blocks.insert(found.blocks.end(), scales->streams.begin(), scales->streams.end());
    }
  }

  /// The first run, and how far each loop moves it.
  void add_runs(Block first, std::int64_t inner, std::int64_t outer) {
    first.address += std::min<std::int64_t>(inner, 0) + std::min<std::int64_t>(outer, 0);
    first.bytes += std::abs(inner) + std::abs(outer);
    found.blocks.push_back(first);
  }
};

}  // namespace

Demands demands_of(const Operation& operation) {
  DemandCounter counter;
  std::visit(counter, operation);
  return std::move(counter.found);
}

}  // namespace rewrite::ethos_u::npu
