// How rules add to a graph.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.hpp"
#include "patterns/syntax/rule.hpp"

namespace rewrite {

struct Builder {
  Graph& graph;
  const Capabilities& capabilities;
  bool folds_constants = true;

  /// Adds the op, or its results if it folds. A number given to a pointwise op as an operand becomes a constant.
  /// Returns a tensor, or a list for an op with several results.
  Attr build(const OpDef& op, std::vector<Attr> arguments) { return build_consuming(op, arguments); }
  /// The same, leaving the arguments unspecified.
  Attr build_consuming(const OpDef& op, std::span<Attr> arguments);
  /// The values as a rule sees the results of `op`.
  [[nodiscard]] static Attr as_results(const OpDef& op, const std::vector<ValueId>& values);
};

/// Thrown to make the rule that is being applied miss.
struct MissSignal {
  std::string reason;
  Span span;
};

}  // namespace rewrite
