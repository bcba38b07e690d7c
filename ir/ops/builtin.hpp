// The tables of built-in ops, by family, and the checks that their type inference shares.
#pragma once

#include <string_view>
#include <vector>

#include "ir/op.hpp"
#include "ir/support/diagnostic.hpp"

namespace rewrite {

struct BuiltinOp {
  /// As a pattern file spells it. `-> tensor[]` marks several results.
  std::string_view signature;
  Traits traits;
  OpDef::Infer infer;
  OpDef::CountMacs count_macs = nullptr;
};

using Types = std::vector<Type>;

constexpr Traits kRearranges = Trait::Rearranges | Trait::Exact;
constexpr Traits kAddsOrMultiplies = Trait::Polynomial | Trait::MayOverflow;
constexpr Traits kProduct = Trait::Multiplies | Trait::Sums;

std::vector<BuiltinOp> structural_ops();
std::vector<BuiltinOp> flow_ops();
std::vector<BuiltinOp> movement_ops();
std::vector<BuiltinOp> pointwise_ops();
std::vector<BuiltinOp> reduction_ops();
std::vector<BuiltinOp> window_ops();
std::vector<BuiltinOp> tosa_ops();

/// The argument `name`, which must be an axis of `type`.
int axis_argument(const Call& call, std::string_view name, Type type);
/// The argument `name`, which must be a list of `count` ints, each at least `least`.
Shape list_argument(const Call& call, std::string_view name, std::int64_t count, std::int64_t least);
/// The dtype of the operands, which must all agree.
DType common_dtype(const Call& call);
void require_rank(Type type, int rank, std::string_view name);
void require_float(Type type);
void require_numbers(Type type);
/// The shape of the product of `a` and `b`, which are [batch, m, k] and [batch, k, n].
Shape matmul_shape(const Call& call);

// Inference that core and TOSA ops have in common. Each names the parameters that it reads.
Types infer_view(const Call& call);     ///< x, shape
Types infer_permute(const Call& call);  ///< x, order
Types infer_concat(const Call& call);   ///< xs, axis
Types infer_repeat(const Call& call);   ///< x, times
Types infer_pad(const Call& call);      ///< x, before, after
Types infer_reverse(const Call& call);  ///< x, axis

/// For a matrix product that sums along the last axis of its first operand.
double matrix_macs(const Call& call, Type result);
/// For a convolution in which each element of `cells` meets the part of the weight that belongs to one of its channels.
double filter_macs(const Call& call, Type cells, int channel_axis);

}  // namespace rewrite
