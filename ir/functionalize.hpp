// Removes in-place ops. PyTorch's exports write through views, and later readers of the same memory must see that:
//
//   row = select(y, 0, 0); fill_(row, 5); return y    becomes    return set_slice(y, fill(...), 0, 0)
#pragma once

#include <map>
#include <memory>

#include "ir/graph.hpp"
#include "ir/op_table.hpp"

namespace rewrite {

/// How PyTorch laid out each value, in elements. A value that is not listed is taken to be row-major.
struct StorageLayouts {
  IdMap<ValueId, Shape> strides;
  IdMap<ValueId, std::int64_t> offsets;
  std::map<const Graph*, std::shared_ptr<const StorageLayouts>> regions;
};

/// An input that is written to gets an update among the outputs. What a branch or a loop writes to becomes one more of
/// its results.
[[nodiscard]] Graph functionalize(Graph graph, const StorageLayouts& layouts, const OpTable& ops);

}  // namespace rewrite
