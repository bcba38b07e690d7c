// The registers that commands set. They keep their values, so Vela sets only those that change.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "backends/ethos_u/simulator/faults.hpp"
#include "backends/ethos_u/simulator/geometry.hpp"

namespace rewrite::ethos_u::npu {

/// A register of a one-word command holds its 16-bit parameter. One of a two-word command holds the second word, with
/// the parameter above it.
struct RegisterInfo {
  std::uint16_t code;
  std::string_view name;
  /// The bits that mean something on the U55 and U65, and on the U85; none if that chip lacks the register.
  std::uint64_t u55_bits;
  std::uint64_t u85_bits;
};

constexpr std::uint64_t kAddressBits = 0xFF'FFFF'FFFF;

/// In the order of their codes.
inline constexpr auto kRegisters = std::to_array<RegisterInfo>({
    {0x0100, "IFM_PAD_TOP", 0x7F, 0x7F},
    {0x0101, "IFM_PAD_LEFT", 0x7F, 0x7F},
    {0x0102, "IFM_PAD_RIGHT", 0xFF, 0xFF},
    {0x0103, "IFM_PAD_BOTTOM", 0xFF, 0xFF},
    {0x0104, "IFM_DEPTH_M1", 0xFFFF, 0xFFFF},
    {0x0105, "IFM_PRECISION", 0xC34D, 0xC04D},
    {0x0107, "IFM_UPSCALE", 0x3, 0x3},
    {0x0108, "IFM_BROADCAST", 0, 0xF},
    {0x0109, "IFM_ZERO_POINT", 0xFFFF, 0xFFFF},
    {0x010A, "IFM_WIDTH0_M1", 0xFFFF, 0xFFFF},
    {0x010B, "IFM_HEIGHT0_M1", 0xFFFF, 0xFFFF},
    {0x010C, "IFM_HEIGHT1_M1", 0xFFFF, 0xFFFF},
    {0x010D, "IFM_IB_END", 0x3F, 0},
    {0x010F, "IFM_REGION", 0x7, 0x7},
    {0x0111, "OFM_WIDTH_M1", 0xFFFF, 0xFFFF},
    {0x0112, "OFM_HEIGHT_M1", 0xFFFF, 0xFFFF},
    {0x0113, "OFM_DEPTH_M1", 0xFFFF, 0xFFFF},
    {0x0114, "OFM_PRECISION", 0xC147, 0xFF47},
    {0x0115, "OFM_BLK_WIDTH_M1", 0x3F, 0x7F},
    {0x0116, "OFM_BLK_HEIGHT_M1", 0x1F, 0x7F},
    {0x0117, "OFM_BLK_DEPTH_M1", 0x7F, 0x3FF},
    {0x0118, "OFM_ZERO_POINT", 0xFFFF, 0xFFFF},
    {0x011A, "OFM_WIDTH0_M1", 0xFFFF, 0xFFFF},
    {0x011B, "OFM_HEIGHT0_M1", 0xFFFF, 0xFFFF},
    {0x011C, "OFM_HEIGHT1_M1", 0xFFFF, 0xFFFF},
    {0x011F, "OFM_REGION", 0x7, 0x7},
    {0x0120, "KERNEL_WIDTH_M1", 0xFFFF, 0xFFFF},
    {0x0121, "KERNEL_HEIGHT_M1", 0xFFFF, 0xFFFF},
    {0x0122, "KERNEL_STRIDE", 0x27F, 0x27F},
    {0x0123, "PARALLEL_MODE", 0x1, 0},
    {0x0124, "ACC_FORMAT", 0x3, 0x771},
    {0x0125, "ACTIVATION", 0x701F, 0x10FF},
    {0x0126, "ACTIVATION_MIN", 0xFFFF, 0xFFFF},
    {0x0127, "ACTIVATION_MAX", 0xFFFF, 0xFFFF},
    {0x0128, "WEIGHT_REGION", 0x7, 0x7},
    {0x0129, "SCALE_REGION", 0x7, 0x7},
    {0x012A, "RESIZE_X_SCALE_N_M1", 0, 0x7FF},
    {0x012B, "RESIZE_Y_SCALE_N_M1", 0, 0x7FF},
    {0x012C, "RESIZE_X_OFFSET", 0, 0xFFF},
    {0x012D, "RESIZE_Y_OFFSET", 0, 0xFFF},
    {0x012D, "AB_START", 0x3F, 0},
    {0x012E, "WEIGHT_FORMAT", 0, 0x11},
    {0x012F, "BLOCKDEP", 0x3, 0x7},
    {0x0130, "DMA0_SRC_REGION", 0x707, 0xF07},
    {0x0131, "DMA0_DST_REGION", 0x707, 0x907},
    {0x0132, "DMA0_SIZE0", 0xFFFF, 0xFFFF},
    {0x0133, "DMA0_SIZE1", 0xFFFF, 0xFFFF},
    {0x0134, "DMA0_IDX_REGION", 0, 0x7},
    {0x0180, "IFM2_BROADCAST", 0xC7, 0xF},
    {0x0181, "IFM2_SCALAR", 0xFFFF, 0},
    {0x0185, "IFM2_PRECISION", 0x4D, 0xC04D},
    {0x0189, "IFM2_ZERO_POINT", 0xFFFF, 0xFFFF},
    {0x018A, "IFM2_WIDTH0_M1", 0xFFFF, 0xFFFF},
    {0x018B, "IFM2_HEIGHT0_M1", 0xFFFF, 0xFFFF},
    {0x018C, "IFM2_HEIGHT1_M1", 0xFFFF, 0xFFFF},
    {0x018D, "IFM2_IB_START", 0x3F, 0},
    {0x018F, "IFM2_REGION", 0x7, 0x7},
    {0x4000, "IFM_BASE0", kAddressBits, kAddressBits},
    {0x4001, "IFM_BASE1", kAddressBits, kAddressBits},
    {0x4002, "IFM_BASE2", kAddressBits, kAddressBits},
    {0x4003, "IFM_BASE3", kAddressBits, kAddressBits},
    {0x4004, "IFM_STRIDE_X", kAddressBits, kAddressBits},
    {0x4005, "IFM_STRIDE_Y", kAddressBits, kAddressBits},
    {0x4006, "IFM_STRIDE_C", kAddressBits, kAddressBits},
    {0x4010, "OFM_BASE0", kAddressBits, kAddressBits},
    {0x4011, "OFM_BASE1", kAddressBits, kAddressBits},
    {0x4012, "OFM_BASE2", kAddressBits, kAddressBits},
    {0x4013, "OFM_BASE3", kAddressBits, kAddressBits},
    {0x4014, "OFM_STRIDE_X", kAddressBits, kAddressBits},
    {0x4015, "OFM_STRIDE_Y", kAddressBits, kAddressBits},
    {0x4016, "OFM_STRIDE_C", kAddressBits, kAddressBits},
    {0x4020, "WEIGHT_BASE", kAddressBits, kAddressBits},
    {0x4021, "WEIGHT_LENGTH", 0xFFFF'FFFF, 0xFFFF'FFFF},
    {0x4022, "SCALE_BASE", kAddressBits, kAddressBits},
    {0x4023, "SCALE_LENGTH", 0xF'FFFF, 0xF'FFFF},
    {0x4024, "OFM_SCALE", 0x3F'FFFF'FFFF, 0xE7FF'7FFF'FFFF},
    {0x4025, "OPA_SCALE", 0x3F'FFFF'FFFF, 0},
    {0x4025, "IFM_SCALE", 0, 0x27FF'7FFF'FFFF},
    {0x4026, "OPB_SCALE", 0xFFFF, 0},
    {0x4026, "IFM2_SCALE", 0, 0x27FF'7FFF'FFFF},
    {0x4027, "OP_SCALAR", 0, 0xFFFF'FFFF},
    {0x4030, "DMA0_SRC", kAddressBits, kAddressBits},
    {0x4031, "DMA0_DST", kAddressBits, kAddressBits},
    {0x4032, "DMA0_LEN", kAddressBits, kAddressBits},
    {0x4033, "DMA0_SKIP0", kAddressBits, 0},
    {0x4033, "DMA0_SRC_STRIDE0", 0, kAddressBits},
    {0x4034, "DMA0_SKIP1", kAddressBits, 0},
    {0x4034, "DMA0_SRC_STRIDE1", 0, kAddressBits},
    {0x4035, "DMA0_DST_STRIDE0", 0, kAddressBits},
    {0x4036, "DMA0_DST_STRIDE1", 0, kAddressBits},
    {0x4037, "DMA0_IDX", 0, kAddressBits},
    {0x4038, "DMA0_IDX_MAX", 0, 0x7FFF'FFFF},
    {0x4039, "DMA0_IDX_SKIP1", 0, kAddressBits},
    {0x4080, "IFM2_BASE0", kAddressBits, kAddressBits},
    {0x4081, "IFM2_BASE1", kAddressBits, kAddressBits},
    {0x4082, "IFM2_BASE2", kAddressBits, kAddressBits},
    {0x4083, "IFM2_BASE3", kAddressBits, kAddressBits},
    {0x4084, "IFM2_STRIDE_X", kAddressBits, kAddressBits},
    {0x4085, "IFM2_STRIDE_Y", kAddressBits, kAddressBits},
    {0x4086, "IFM2_STRIDE_C", kAddressBits, kAddressBits},
    {0x4090, "WEIGHT1_BASE", kAddressBits, kAddressBits},
    {0x4091, "WEIGHT1_LENGTH", 0xFFFF'FFFF, 0xFFFF'FFFF},
    {0x4092, "SCALE1_BASE", kAddressBits, 0},
    {0x4092, "WEIGHT2_BASE", 0, kAddressBits},
    {0x4093, "SCALE1_LENGTH", 0xF'FFFF, 0},
    {0x4093, "WEIGHT2_LENGTH", 0, 0xFFFF'FFFF},
    {0x4094, "WEIGHT3_BASE", 0, kAddressBits},
    {0x4095, "WEIGHT3_LENGTH", 0, 0xFFFF'FFFF},
    {0x4096, "RESIZE_X", 0, 0x7FFF'07FF'07FF},
    {0x4097, "RESIZE_Y", 0, 0x7FFF'07FF'07FF},
});

/// Made from its name while compiling, so a misspelt one doesn't build.
class Register {
 public:
  consteval Register(const char* name) {
    while (kRegisters.at(index_).name != name) ++index_;
  }

  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] std::string_view name() const { return kRegisters[index_].name; }

 private:
  std::size_t index_ = 0;
};

/// Reading one that no command has set is a fault.
class Registers {
 public:
  void set(std::size_t index, std::int64_t value) { values_[index] = value; }

  [[nodiscard]] std::int64_t operator[](Register which) const {
    if (!values_[which.index()]) throw fault("it needs {}, which no command has set", which.name());
    return *values_[which.index()];
  }
  /// For a register that Vela may leave as it is after a reset.
  [[nodiscard]] std::int64_t or_zero(Register which) const { return values_[which.index()].value_or(0); }
  /// A size that is stored less one.
  [[nodiscard]] std::int64_t count(Register which) const { return (*this)[which] + 1; }
  [[nodiscard]] std::int64_t field(Register which, int first, int bits) const {
    return (*this)[which] >> first & ((std::int64_t{1} << bits) - 1);
  }
  [[nodiscard]] int small_field(Register which, int first, int bits) const {
    return static_cast<int>(field(which, first, bits));
  }
  [[nodiscard]] bool flag(Register which, int bit) const { return field(which, bit, 1) != 0; }
  [[nodiscard]] std::int64_t as_signed(Register which, int bits) const { return sign_extended((*this)[which], bits); }
  /// A 16-bit register that is signed if the type is.
  [[nodiscard]] std::int64_t as_type(Register which, ElementType type) const {
    return type.is_signed ? as_signed(which, 16) : (*this)[which];
  }

 private:
  std::array<std::optional<std::int64_t>, kRegisters.size()> values_;
};

}  // namespace rewrite::ethos_u::npu
