// From the arguments of an exported node to those of an op.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/op_table.hpp"
#include "serialize/pt2/json.hpp"

namespace rewrite::pt2 {

struct NamedArgument {
  std::string_view name;
  Attr value;
};

/// What a name in an argument stands for: a tensor, or a Python number.
using Lookup = std::function<Attr(std::string_view)>;

/// A layout or a memory format becomes c10's number for it, a device a string, and a complex number a list of two.
[[nodiscard]] Attr read_argument(Json argument, const Lookup& lookup);
/// The same for one that has no names in it.
[[nodiscard]] Attr read_literal(Json argument);

/// The first that has one of these names, or none.
[[nodiscard]] Attr argument_named(std::span<const NamedArgument> given, std::initializer_list<std::string_view> names);

/// Null unless PyTorch's op `name` is declared, or is the in-place or `out` spelling of one that is.
[[nodiscard]] const OpDef* find_op(OpTable& ops, std::string_view name, std::span<const NamedArgument> given);

/// `op`, or the overload of it that takes a tensor where one stands in for a number, as `gt.Tensor` for `gt.Scalar`.
/// Null if there is none.
[[nodiscard]] const OpDef* overload_for_tensors(const OpDef& op, OpTable& ops, std::span<const NamedArgument> given);

/// An argument for each parameter. Those that only say where a result lives, such as `device`, may lack a parameter.
[[nodiscard]] std::vector<Attr> bind_arguments(const OpDef& op, std::span<const NamedArgument> given);

/// Whether the arguments ask for dropout, or for running statistics to be updated, which no trait of the op shows.
[[nodiscard]] bool asks_for_training(std::span<const NamedArgument> given);

}  // namespace rewrite::pt2
