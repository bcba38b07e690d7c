// Which parameter or buffer each constant and each state of a graph becomes.
#pragma once

#include <string>
#include <vector>

#include "serialize/pt2/interface.hpp"

namespace rewrite::pt2 {

struct NamedWeight {
  ValueId value;
  std::string path;
  Interface::Weight about;
  Tensor contents;
};

/// In PyTorch's order, which is by kind. A weight of the source that no rule has changed keeps its path and its kind.
/// Any other is named after the module and the parameter of its first reader. `source` may be null.
[[nodiscard]] std::vector<NamedWeight> name_weights(const Graph& graph, const Interface& interface,
                                                    const ExportedModel* source);

}  // namespace rewrite::pt2
