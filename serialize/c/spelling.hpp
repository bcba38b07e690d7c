// How names, types and numbers are written in C.
#pragma once

#include <string>
#include <string_view>

#include "ir/tensor.hpp"
#include "targets/chip_setup.hpp"

namespace rewrite::c {

/// Only the letters and digits of a user's name survive, in lower case.
[[nodiscard]] std::string identifier(std::string_view name);
[[nodiscard]] std::string upper_case(std::string text);
/// A user's text as a string literal, and as what is safe within a comment.
[[nodiscard]] std::string text_literal(std::string_view text);
[[nodiscard]] std::string for_comment(std::string_view text);

/// C has no 16-bit floats, so those are given as their bits.
[[nodiscard]] std::string element_type(DType dtype);
[[nodiscard]] std::string element_literal(const Tensor& tensor, std::int64_t index);
/// The definition of a `static const` array. C has no empty arrays, so one without elements holds a zero.
[[nodiscard]] std::string array_of(std::string_view declaration, const Tensor& tensor);
/// Macros that start with `macro`. `scratch` is the header's word for the memory that holds the chip's activations.
[[nodiscard]] std::string describe_setup(const std::string& macro, const ChipSetup& setup, std::string_view scratch);

}  // namespace rewrite::c
