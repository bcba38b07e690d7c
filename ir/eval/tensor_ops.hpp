// Core ops as plain functions on tensors. Except for `run_op`, they take only arguments that their op would accept.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/tensor.hpp"

namespace rewrite {

/// Runs any built-in op with one result, given its leading tensor arguments and then the rest:
/// `run_op("sum", {x}, {Shape{0, 2}})`. Throws an `Error` if the op doesn't accept them.
[[nodiscard]] Tensor run_op(std::string_view op, const std::vector<Tensor>& operands,
                            const std::vector<Attr>& attributes = {});

/// Floats truncate and saturate, with NaN giving 0; integers wrap. Shares the data if the dtype is already right.
[[nodiscard]] Tensor cast(const Tensor& x, DType dtype);

[[nodiscard]] Tensor broadcast_to(const Tensor& x, const Shape& shape);
[[nodiscard]] Tensor permute(const Tensor& x, const Shape& order);
[[nodiscard]] Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t stop,
                           std::int64_t step = 1);
[[nodiscard]] Tensor concat(std::span<const Tensor> parts, std::int64_t axis);
[[nodiscard]] Tensor repeat(const Tensor& x, const Shape& times);
[[nodiscard]] Tensor pad(const Tensor& x, const Shape& before, const Shape& after, const Attr& value);
[[nodiscard]] Tensor reverse(const Tensor& x, std::int64_t axis);
/// Throws an `Error` for an index out of range.
[[nodiscard]] Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis);

}  // namespace rewrite
