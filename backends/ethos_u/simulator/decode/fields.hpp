// The groups of registers that mean the same on all chips.
#pragma once

#include "backends/ethos_u/simulator/decode/registers.hpp"
#include "backends/ethos_u/simulator/operation.hpp"

namespace rewrite::ethos_u::npu {

/// Those that describe one feature map.
struct MapRegisters {
  std::string_view name;
  Register precision;
  int size_bit;  ///< where in `precision` the logarithm of an element's size starts
  Register zero_point;
  Register region;
  Register left_width;
  std::array<Register, 2> top_heights;
  std::array<Register, 4> bases;
  Register row_stride;
  Register column_stride;
  Register brick_stride;
};

// clang-format off
constexpr MapRegisters kIfm{"IFM", "IFM_PRECISION", 2, "IFM_ZERO_POINT", "IFM_REGION", "IFM_WIDTH0_M1",
    {"IFM_HEIGHT0_M1", "IFM_HEIGHT1_M1"}, {"IFM_BASE0", "IFM_BASE1", "IFM_BASE2", "IFM_BASE3"},
    "IFM_STRIDE_Y", "IFM_STRIDE_X", "IFM_STRIDE_C"};
constexpr MapRegisters kIfm2{"IFM2", "IFM2_PRECISION", 2, "IFM2_ZERO_POINT", "IFM2_REGION", "IFM2_WIDTH0_M1",
    {"IFM2_HEIGHT0_M1", "IFM2_HEIGHT1_M1"}, {"IFM2_BASE0", "IFM2_BASE1", "IFM2_BASE2", "IFM2_BASE3"},
    "IFM2_STRIDE_Y", "IFM2_STRIDE_X", "IFM2_STRIDE_C"};
constexpr MapRegisters kOfm{"OFM", "OFM_PRECISION", 1, "OFM_ZERO_POINT", "OFM_REGION", "OFM_WIDTH0_M1",
    {"OFM_HEIGHT0_M1", "OFM_HEIGHT1_M1"}, {"OFM_BASE0", "OFM_BASE1", "OFM_BASE2", "OFM_BASE3"},
    "OFM_STRIDE_Y", "OFM_STRIDE_X", "OFM_STRIDE_C"};
// clang-format on

[[nodiscard]] ElementType element_type(const Registers& registers, const MapRegisters& which);
/// Only the low `stride_bits` of a stride count.
[[nodiscard]] FeatureMap feature_map(const Registers& registers, const MapRegisters& which, Extent shape,
                                     Storage storage, int stride_bits);
[[nodiscard]] Extent output_shape(const Registers& registers);
/// The output's shape, with 1 for each axis whose bit is set in the register.
[[nodiscard]] Extent broadcast_shape(const Registers& registers, Register broadcast);
[[nodiscard]] Window window_of(const Registers& registers);
/// All of a layout that the chips have in common.
[[nodiscard]] WeightLayout outer_weight_layout(const Registers& registers, const Convolution& convolution);
/// The scales of `channels` channels.
[[nodiscard]] Block scale_stream(const Registers& registers, Register base, Register length, std::int64_t channels);

/// With runs and strides no longer than this, no address of a copy overflows.
constexpr std::int64_t kLongestCopyStep = 1 << 30;

/// With no loops.
[[nodiscard]] Copy plain_copy(const Registers& registers);

}  // namespace rewrite::ethos_u::npu
