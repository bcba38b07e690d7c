// C expressions for single numbers. They give what the evaluator gives, and nothing in them is undefined.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/attr.hpp"

namespace rewrite::c {

/// A variable holds a narrow integer in 32 bits, and a 16-bit float as a `float`.
[[nodiscard]] std::string variable_type(DType dtype);
[[nodiscard]] std::string literal(const Attr& number, DType dtype);
/// From an element in memory to the value of a variable, and back.
[[nodiscard]] std::string loaded(const std::string& element, DType dtype);
[[nodiscard]] std::string stored(const std::string& value, DType dtype);
/// The nearest value of a float dtype, or the wrapped one of an integer dtype.
[[nodiscard]] std::string narrowed(const std::string& expression, DType dtype);

// The operands of these are variables or literals, and the result is yet to be narrowed.

/// A pointwise op without attributes, on operands of that dtype. An integer divisor must not be zero.
[[nodiscard]] std::string scalar_op(std::string_view op, DType dtype, std::span<const std::string> operands);
[[nodiscard]] std::string converted(const std::string& value, DType from, DType to);
/// A float as an integer of dtype `to` within these bounds. NaN gives 0.
[[nodiscard]] std::string saturated(const std::string& value, DType from, DType to, std::int64_t low,
                                    std::int64_t high);

/// The definitions of the functions of ours that this code calls, less those among `defined`.
[[nodiscard]] std::string functions_called_by(std::string_view code, std::string_view defined = {});

}  // namespace rewrite::c
