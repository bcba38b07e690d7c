// The order in which rules are tried.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "patterns/syntax/rule.hpp"

namespace rewrite {

/// Whether both may be tried at one node, so that their order matters.
[[nodiscard]] bool compete(const Rule& a, const Rule& b);

/// The rules that were loaded `earlier`, in their order, less those that `added` overrides, with `added` among them.
/// `priority_of` says how an earlier rule ranks against those of version 1. Throws if a rule names an unknown one, or
/// if no order does what all of them say.
[[nodiscard]] std::vector<const Rule*> merged_order(const std::vector<const Rule*>& earlier,
                                                    const std::deque<Rule>& added,
                                                    const std::function<std::int64_t(const Rule&)>& priority_of);

}  // namespace rewrite
