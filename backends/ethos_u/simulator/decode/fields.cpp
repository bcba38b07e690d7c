#include "backends/ethos_u/simulator/decode/fields.hpp"

namespace rewrite::ethos_u::npu {

ElementType element_type(const Registers& registers, const MapRegisters& which) {
  return {1 << registers.field(which.precision, which.size_bit, 2), registers.flag(which.precision, 0)};
}

FeatureMap feature_map(const Registers& registers, const MapRegisters& which, Extent shape, Storage storage,
                       int stride_bits) {
  FeatureMap map{.name = which.name, .type = element_type(registers, which), .shape = shape, .storage = storage};
  map.zero_point = registers.as_type(which.zero_point, map.type);
  if (storage == Storage::None) return map;
  map.region = static_cast<int>(registers[which.region]);
  if (storage == Storage::Chained) return map;

  map.is_bricked = registers.flag(which.precision, 6);
  map.left_width = registers.count(which.left_width);
  map.top_heights = {registers.count(which.top_heights[0]), registers.count(which.top_heights[1])};
  map.row_stride = registers.as_signed(which.row_stride, stride_bits);
  map.column_stride = registers.as_signed(which.column_stride, stride_bits);
  map.brick_stride =
      map.is_bricked ? registers.as_signed(which.brick_stride, stride_bits) : kBrickDepth * map.type.bytes;
  std::int64_t steps = (shape.height > 1 ? map.row_stride : 0) | (shape.width > 1 ? map.column_stride : 0) |
                       (shape.depth > kBrickDepth ? map.brick_stride : 0);
  for (std::size_t tile = 0; tile < map.bases.size(); ++tile) {
    if (map.tile_shape(tile).size() > 0) map.bases[tile] = registers[which.bases[tile]];
    steps |= map.bases[tile];
  }
  if (steps % map.type.bytes != 0)
    throw fault("the {} isn't aligned to its {}-byte elements", map.name, map.type.bytes);
  return map;
}

Extent output_shape(const Registers& registers) {
  return {registers.count("OFM_HEIGHT_M1"), registers.count("OFM_WIDTH_M1"), registers.count("OFM_DEPTH_M1")};
}

Extent broadcast_shape(const Registers& registers, Register broadcast) {
  const auto [height, width, depth] = output_shape(registers);
  return {registers.flag(broadcast, 0) ? 1 : height, registers.flag(broadcast, 1) ? 1 : width,
          registers.flag(broadcast, 2) ? 1 : depth};
}

Window window_of(const Registers& registers) {
  const auto bit = [&](int place) { return registers.field("KERNEL_STRIDE", place, 1); };
  const std::int64_t mode = registers["IFM_UPSCALE"];
  if (mode > static_cast<int>(Upscaling::Zeros)) throw unknown("upscaling mode {}", mode);
  const auto upscaling = static_cast<Upscaling>(mode);
  const Extent shape = output_shape(registers);
  return {.y = {shape.height, registers.count("KERNEL_HEIGHT_M1"), 1 + bit(1) + (2 * bit(9)), 1 + bit(4),
                registers["IFM_PAD_TOP"], registers["IFM_PAD_BOTTOM"], upscaling},
          .x = {shape.width, registers.count("KERNEL_WIDTH_M1"), 1 + bit(0) + (2 * bit(6)), 1 + bit(3),
                registers["IFM_PAD_LEFT"], registers["IFM_PAD_RIGHT"], upscaling}};
}

WeightLayout outer_weight_layout(const Registers& registers, const Convolution& convolution) {
  const auto& [y, x] = convolution.window;
  const std::int64_t subkernel_span = registers.flag("KERNEL_STRIDE", 5) ? 4 : 8;
  const std::int64_t inputs = convolution.is_depthwise ? 1 : convolution.input.shape.depth;
  return {.shape = {y.taps(), x.taps(), inputs, registers.count("OFM_DEPTH_M1"), convolution.is_depthwise},
          .output_block = registers.count("OFM_BLK_DEPTH_M1"),
          .subkernel_height = subkernel_span / y.dilation,
          .subkernel_width = subkernel_span / x.dilation};
}

Block scale_stream(const Registers& registers, Register base, Register length, std::int64_t channels) {
  const std::int64_t bytes = channels * ChannelScales::kRecordBytes;
  if (registers[length] < bytes) throw fault("it needs {} bytes of scales, but has {}", bytes, registers[length]);
  return {static_cast<int>(registers["SCALE_REGION"]), registers[base], bytes};
}

Copy plain_copy(const Registers& registers) {
  if (registers["DMA0_LEN"] > kLongestCopyStep) throw unknown("a copy of {} bytes", registers["DMA0_LEN"]);
  const auto side = [&](Register region, Register address) {
    return Copy::Side{registers.flag(region, 8) ? kInternalRegion : registers.small_field(region, 0, 3),
                      registers[address]};
  };
  return {side("DMA0_SRC_REGION", "DMA0_SRC"), side("DMA0_DST_REGION", "DMA0_DST"), registers["DMA0_LEN"]};
}

}  // namespace rewrite::ethos_u::npu
