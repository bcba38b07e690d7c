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

/// What the names in an argument stand for.
struct Lookup {
  std::function<ValueId(std::string_view)> tensor;
  std::function<std::optional<Attr>(std::string_view)> number;  ///< a Python value, unless it is unknown
};

/// A layout or a memory format becomes c10's number for it, a device a string, and a complex number a list of two.
[[nodiscard]] Attr read_argument(Json argument, const Lookup& lookup);

/// Null unless PyTorch's op `name` is declared, or is the in-place or `out` spelling of one that is.
[[nodiscard]] const OpDef* find_op(OpTable& ops, std::string_view name, std::span<const NamedArgument> given);

/// `op`, or the overload of it that takes a tensor where one stands in for a number, as `gt.Tensor` for `gt.Scalar`.
[[nodiscard]] const OpDef* overload_for_tensors(const OpDef& op, OpTable& ops, std::span<const NamedArgument> given);

/// An argument for each parameter. Those that only say where a result lives, such as `device`, may lack a parameter.
[[nodiscard]] std::vector<Attr> bind_arguments(const OpDef& op, std::span<const NamedArgument> given);

/// Whether the arguments ask for dropout, or for running statistics to be updated, which no trait of the op shows.
[[nodiscard]] bool asks_for_training(std::span<const NamedArgument> given);

}  // namespace rewrite::pt2
