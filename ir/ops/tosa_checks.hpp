// The checks that the type inference of TOSA ops shares.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "ir/ops/builtin.hpp"

namespace rewrite {

/// The part of `tosa_ops` that works on images and matrices.
std::vector<BuiltinOp> tosa_window_ops();

namespace tosa_checks {

/// One bit for each dtype.
using DTypes = unsigned;

constexpr DTypes bit(DType dtype) { return 1U << static_cast<unsigned>(dtype); }

constexpr DTypes kFloats = bit(DType::F16) | bit(DType::BF16) | bit(DType::F32);
constexpr DTypes kIntegers = bit(DType::I8) | bit(DType::I16) | bit(DType::I32);
constexpr DTypes kNumbers = kIntegers | kFloats;
constexpr DTypes kMovable = kNumbers | bit(DType::Bool);
constexpr DTypes kActivations = bit(DType::I8) | bit(DType::I16) | kFloats;
constexpr DTypes kArithmetic = bit(DType::I32) | kFloats;

constexpr std::int64_t kMaxInt32 = std::numeric_limits<std::int32_t>::max();

/// The message reads "it `what` i8 or i16, not f32".
void require_dtype(DType dtype, DTypes allowed, std::string_view what = "takes");
void require_operand(const Call& call, std::string_view name, Type wanted);
/// The argument `name`, which must be a list of `count` ints from `least` to `most`.
Shape bounded_list(const Call& call, std::string_view name, std::int64_t count, std::int64_t least,
                   std::int64_t most = kMaxInt32);
/// That the argument `name`, unless it is none, is a value of `dtype`. Floats are rounded instead.
void require_representable(const Call& call, std::string_view name, DType dtype);
void require_zero_point(const Call& call, std::string_view name, DType dtype);
/// That each axis has at least one element, and fits in 32 bits.
void require_sizes(std::span<const Type> types);

/// `infer` with the checks that all ops share. The first operand must have one of the dtypes `allowed`.
template <DTypes allowed, OpDef::Infer infer>
Types on(const Call& call) {
  if (!call.operand_types.empty()) require_dtype(call.operand_types.front().dtype(), allowed);
  require_sizes(call.operand_types);
  Types results = infer(call);
  require_sizes(results);
  return results;
}

/// For an op whose input and output have the same dtype and a zero point each.
template <OpDef::Infer infer>
Types with_zero_points(const Call& call) {
  require_zero_point(call, "input_zero", call.type("x").dtype());
  require_zero_point(call, "output_zero", call.type("x").dtype());
  return infer(call);
}

}  // namespace tosa_checks
}  // namespace rewrite
