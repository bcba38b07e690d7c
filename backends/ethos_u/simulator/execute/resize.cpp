// Bilinear and nearest-neighbour resizing, as TOSA defines them.
#include "backends/ethos_u/simulator/execute/feature_maps.hpp"
#include "backends/ethos_u/simulator/execute/output.hpp"
#include "backends/ethos_u/simulator/execute/scaling.hpp"

namespace rewrite::ethos_u::npu {
namespace {

/// For each output along an axis, a place in the input and its weight.
struct Neighbours {
  std::vector<std::int64_t> places;
  std::vector<std::int64_t> weights;
};

/// The nearest, or those on either side.
std::vector<Neighbours> neighbours_of(const Resize::Sampling& sampling, bool is_bilinear, std::int64_t inputs,
                                      std::int64_t outputs) {
  std::vector<Neighbours> sides(is_bilinear ? 2 : 1);
  const auto add = [&](Neighbours& side, std::int64_t place, std::int64_t weight) {
    side.places.push_back(std::clamp<std::int64_t>(place, 0, inputs - 1));
    side.weights.push_back(weight);
  };
  for (std::int64_t output = 0; output < outputs; ++output) {
    const std::int64_t position =
        sampling.offset + (output / sampling.block * sampling.block_step) + (output % sampling.block * sampling.step);
    const std::int64_t fraction = ((position % sampling.parts) + sampling.parts) % sampling.parts;
    const std::int64_t whole = (position - fraction) / sampling.parts;
    if (is_bilinear) {
      add(sides[0], whole, sampling.parts - fraction);
      add(sides[1], whole + 1, fraction);
    } else {
      add(sides[0], 2 * fraction >= sampling.parts ? whole + 1 : whole, 1);
    }
  }
  return sides;
}

}  // namespace

void execute(const Resize& op, Machine& machine) {
  const Extent shape = op.output.shape;
  Values sums(shape);
  for (const Neighbours& rows : neighbours_of(op.y, op.is_bilinear, op.input.shape.height, shape.height)) {
    for (const Neighbours& columns : neighbours_of(op.x, op.is_bilinear, op.input.shape.width, shape.width)) {
      const Values corners = gather<std::int64_t>(machine.memory, op.input, rows.places, columns.places, shape.depth);
      std::int64_t at = 0;
      for (const std::int64_t row_weight : rows.weights) {
        for (const std::int64_t column_weight : columns.weights) {
          for (const std::int64_t end = at + shape.depth; at < end; ++at) {
            sums.elements[at] += corners.elements[at] * row_weight * column_weight;
          }
        }
      }
    }
  }
  OutputStage stage(op.output, machine);
  for_ranges(shape.pixels(), shape.depth, [&](IndexRange pixels) {
    rescale(sums.of(pixels), op.scale);
    stage.activate(sums.of(pixels));
  });
  stage.write(std::move(sums));
}

}  // namespace rewrite::ethos_u::npu
