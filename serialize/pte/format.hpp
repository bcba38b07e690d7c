// What the writer and the reader of `.pte` files agree on beyond the schema.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>

#include "ir/dtype.hpp"
#include "ir/support/diagnostic.hpp"
#include "targets/host_kernel.hpp"

namespace rewrite::pte {

static_assert(std::endian::native == std::endian::little, "headers and tensors are copied as they lie in memory");

/// Spliced in after the FlatBuffer's root offset and identifier, to say where the segments are.
struct ExtendedHeader {
  static constexpr std::size_t kOffset = 8;

  std::array<char, 4> magic{'e', 'h', '0', '0'};
  std::uint32_t length = 32;
  std::uint64_t flatbuffer_bytes = 0;  ///< with this header
  std::uint64_t segments_start = 0;
  std::uint64_t segments_bytes = 0;
};
static_assert(sizeof(ExtendedHeader) == ExtendedHeader().length);

/// Takes the destination, the source, `false`, and the destination again.
constexpr std::string_view kCopyKernel = "aten::copy_";

/// PyTorch's numbers for its dtypes.
constexpr std::array<std::pair<DType, std::int8_t>, 10> kScalarTypes{{
    {DType::U8, 0},
    {DType::I8, 1},
    {DType::I16, 2},
    {DType::I32, 3},
    {DType::I64, 4},
    {DType::F16, 5},
    {DType::F32, 6},
    {DType::F64, 7},
    {DType::Bool, 11},
    {DType::BF16, 15},
}};

[[nodiscard]] inline std::int8_t scalar_type_of(DType dtype) {
  for (const auto& [each, code] : kScalarTypes) {
    if (each == dtype) return code;
  }
  throw error("ExecuTorch has no dtype {}", to_string(dtype));
}

[[nodiscard]] inline DType dtype_of(std::int64_t scalar_type) {
  for (const auto& [dtype, code] : kScalarTypes) {
    if (code == scalar_type) return dtype;
  }
  throw error("PyTorch's dtype number {} is not supported", scalar_type);
}

[[nodiscard]] inline bool omits(const HostKernel& kernel, const Param& param) {
  return std::find(kernel.omitted.begin(), kernel.omitted.end(), param.name) != kernel.omitted.end();
}

/// The dim order of a tensor that has the sizes [batch, channels, height, width], and its channels last in memory.
inline const Shape kChannelsLast{0, 2, 3, 1};

/// Whether the op has the channels of its first operand and its result last, and the kernel sees that same memory with
/// PyTorch's sizes and the dim order `kChannelsLast`. ExecuTorch tells such twins apart by the ends of their names.
[[nodiscard]] inline bool takes_channels_last(const HostKernel& kernel) {
  return kernel.op->name.ends_with("_nhwc") && !kernel.name.ends_with("_nhwc");
}

/// Whether the kernel only works in this tensor, whatever it holds.
[[nodiscard]] inline bool is_scratch(const Param& param) {
  return param.type.is(AttrType::Base::Tensor) && param.name.ends_with("scratch");
}

}  // namespace rewrite::pte
