// A selection of rules, indexed so that a node meets only those that could match it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <unordered_map>
#include <vector>

#include "patterns/library.hpp"

namespace rewrite {

class RuleSet {
 public:
  /// Rules are tried in this order.
  explicit RuleSet(const std::vector<const Rule*>& rules);

  /// The rules whose root is the node's op, and that fit the ops of its first two operands.
  [[nodiscard]] std::span<const Rule* const> candidates(const Graph& graph, NodeId node) const;
  /// All those whose root is this op.
  [[nodiscard]] std::span<const Rule* const> rooted_at(const OpDef& op) const;
  /// How many levels of users a change can make a difference to.
  [[nodiscard]] int reach() const { return reach_; }

 private:
  std::vector<std::vector<const Rule*>> by_root_;
  mutable std::unordered_map<std::uint64_t, std::vector<const Rule*>> by_root_and_operands_;
  int reach_;
};

/// The rules of these phases whose `phase` condition holds, phase by phase.
[[nodiscard]] std::vector<const Rule*> rules_of(const Library& library, std::initializer_list<Phase> phases,
                                                const Capabilities& capabilities);
/// `rules`, followed by the definitions of the PyTorch ops, or of all ops if `composites_too`.
[[nodiscard]] std::vector<const Rule*> with_definitions(std::vector<const Rule*> rules, const Library& library,
                                                        bool composites_too);

}  // namespace rewrite
