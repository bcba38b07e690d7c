// Finds the branches and the loops among the jumps of a `.pte` method.
#pragma once

#include <cstdint>
#include <vector>

#include "pte_generated.h"

namespace rewrite::pte {

struct Statement;
using Statements = std::vector<Statement>;

/// A plain step; or `if (condition) first else second`; or, if it repeats, `while (first, condition) second`.
struct Statement {
  const schema::Step* step = nullptr;
  bool repeats = false;
  std::int64_t condition = 0;  ///< the index of a value
  Statements first;
  Statements second;
};

/// Throws for jumps that make neither, and past `kMaxRegionDepth`.
[[nodiscard]] Statements structure_of(const schema::Method& method,
                                      const flatbuffers::Vector<flatbuffers::Offset<schema::Step>>& steps);

}  // namespace rewrite::pte
