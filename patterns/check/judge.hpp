// Whether a rewritten graph gives what the original does, as far as the original has one right answer.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "patterns/syntax/rule.hpp"

namespace rewrite::check {

struct Verdict {
  /// False if the original fails on these inputs, as it does for an index out of range.
  bool has_run = false;
  /// What the rewritten graph gets wrong, as in "changes the result: element [0] is 1, not 2".
  std::optional<std::string> fault;
};

/// A difference is no fault if the original overflows or is undefined on these inputs, or if disturbing its own
/// rounding moves that element as far.
[[nodiscard]] Verdict judge(const Graph& original, const Graph& rewritten, std::span<const Tensor> inputs,
                            const Rule& rule, const Capabilities& target);

}  // namespace rewrite::check
