#include "backends/ethos_u/simulator/geometry.hpp"

#include "backends/ethos_u/payload.hpp"
#include "ir/support/checked.hpp"

namespace rewrite::ethos_u::npu {

std::string region_name(int region) {
  switch (region) {
    case kConstantsRegion: return "constants";
    case kScratchRegion: return "scratch";
    case kFastScratchRegion: return "fast scratch";
    case kInternalRegion: return "internal memory";
    default: return fmt::format("region {}", region);
  }
}

Interval ElementType::range() const {
  const std::int64_t count = std::int64_t{1} << bits();
  return is_signed ? Interval{-count / 2, (count / 2) - 1} : Interval{0, count - 1};
}

std::string to_string(ElementType type) { return fmt::format("{}{}", type.is_signed ? 'i' : 'u', type.bits()); }

std::string to_string(Extent extent) { return fmt::format("[{},{},{}]", extent.height, extent.width, extent.depth); }

Extent FeatureMap::tile_shape(std::size_t tile) const {
  const std::int64_t left = std::min(shape.width, left_width);
  const std::int64_t top = std::min(shape.height, top_heights[tile % 2]);
  return {tile < 2 ? top : shape.height - top, tile % 2 == 0 ? left : shape.width - left, shape.depth};
}

Block FeatureMap::pixel_bounds() const {
  const std::int64_t last = shape.depth - 1;
  // With a negative stride between bricks, the highest channel is the last of the first brick.
  const std::int64_t low = std::min<std::int64_t>(0, last / kBrickDepth * brick_stride);
  const std::int64_t last_of_full_bricks = std::max<std::int64_t>(0, (last / kBrickDepth * kBrickDepth) - 1);
  const std::int64_t high = std::max(
      {channel_offset(last), channel_offset(last_of_full_bricks), channel_offset(std::min(last, kBrickDepth - 1))});
  return {region, low, high + type.bytes - low};
}

Block FeatureMap::bounds() const {
  if (storage != Storage::Memory || shape.size() == 0) return {region};
  Interval pixels{bases[0], bases[0]};
  for (std::size_t tile = 0; tile < bases.size(); ++tile) {
    const Extent part = tile_shape(tile);
    if (part.size() == 0) continue;
    for (const std::int64_t row : {std::int64_t{0}, part.height - 1}) {
      for (const std::int64_t column : {std::int64_t{0}, part.width - 1}) {
        const std::int64_t corner = bases[tile] + (row * row_stride) + (column * column_stride);
        pixels = {std::min(pixels.low, corner), std::max(pixels.high, corner)};
      }
    }
  }
  const Block pixel = pixel_bounds();
  return {region, pixels.low + pixel.address, pixels.high - pixels.low + pixel.bytes};
}

std::int64_t Slide::input_size() const {
  return ceil_div(std::max<std::int64_t>(0, padded_size() - before - after), upscaling == Upscaling::None ? 1 : 2);
}

std::vector<std::int64_t> Slide::sources() const {
  const auto source_of = [&](std::int64_t upscaled) {
    if (upscaling == Upscaling::None) return upscaled;
    return upscaling == Upscaling::Zeros && upscaled % 2 == 1 ? kInsertedZero : upscaled / 2;
  };
  std::vector<std::int64_t> found(padded_size(), kPadding);
  for (std::int64_t output = 0; output < outputs; ++output) {
    for (std::int64_t tap = 0; tap < taps(); ++tap) {
      const std::int64_t at = place(output, tap);
      if (at >= before && at < padded_size() - after) found[at] = source_of(at - before);
    }
  }
  return found;
}

}  // namespace rewrite::ethos_u::npu
