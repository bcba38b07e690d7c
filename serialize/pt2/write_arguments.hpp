// From the arguments of an op to those of an exported node.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "ir/op.hpp"

namespace rewrite::pt2 {

using NameOfTensor = std::function<std::string(ValueId)>;

/// The JSON of a node's `inputs`. Throws for an argument that an export can't hold.
[[nodiscard]] std::string write_arguments(const OpDef& op, std::span<const Attr> arguments,
                                          const NameOfTensor& name_of);

}  // namespace rewrite::pt2
