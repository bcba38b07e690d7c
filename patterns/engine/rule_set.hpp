// A selection of rules, indexed so that a node meets only those that could match it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <unordered_map>
#include <vector>

#include "patterns/engine/neighbourhood.hpp"
#include "patterns/library.hpp"

namespace rewrite {

/// It learns as it is used, so it serves one thread.
class RuleSet {
  struct Memo {
    Neighbourhood neighbourhood;
    std::vector<const Rule*> rules;  ///< those that are not known to miss there
  };

 public:
  /// The rules that are worth trying at one node, in order.
  class Candidates {
   public:
    Candidates(const Candidates&) = delete;
    Candidates& operator=(const Candidates&) = delete;
    ~Candidates() {
      if (memo_ != nullptr) give_back();
    }

    /// Null after the last.
    [[nodiscard]] const Rule* next() { return next_ < rules_.size() ? rules_[next_++] : nullptr; }
    /// Says that the rule that `next` gave misses wherever the neighbourhood is like this node's.
    void rule_out();

    /// The interpreter's steps in all the rules that were tried.
    [[nodiscard]] std::int64_t steps() const { return steps_; }
    void add_steps(std::int64_t steps) { steps_ += steps; }

   private:
    friend class RuleSet;
    Candidates() = default;
    explicit Candidates(std::span<const Rule* const> rules) : rules_(rules) {}
    explicit Candidates(Memo& memo);
    void give_back();

    /// While rules are tried, others may be tried at new nodes, so the memo's contents move here meanwhile.
    Memo* memo_ = nullptr;
    Memo held_;
    std::span<const Rule* const> rules_;
    std::size_t next_ = 0;
    std::int64_t steps_ = 0;
    bool has_gaps_ = false;
  };

  /// Rules are tried in this order.
  explicit RuleSet(const std::vector<const Rule*>& rules);

  /// All those whose root is this op.
  [[nodiscard]] std::span<const Rule* const> rooted_at(const OpDef& op) const;
  [[nodiscard]] bool has_rules_for(const OpDef& op) const {
    return op.id < by_root_.size() && by_root_[op.id].count > 0;
  }
  /// Those of them that fit the ops of the node's first two operands.
  [[nodiscard]] std::span<const Rule* const> fitting(const Graph& graph, NodeId node) const;
  /// Those of them that have not been ruled out in such a neighbourhood, for the same capabilities.
  [[nodiscard]] Candidates candidates(const Graph& graph, NodeId node, const Capabilities& capabilities) const;
  /// `rooted_at`, with none left out.
  [[nodiscard]] Candidates all_candidates(const OpDef& op) const { return Candidates(rooted_at(op)); }

  /// How many levels of users a change can make a difference to, by the rules of the ops that were asked about so far.
  /// A node of another op has yet to be visited anyway.
  [[nodiscard]] int reach() const { return reach_; }

 private:
  /// A run of `rules_`.
  struct Root {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    bool is_read = false;
  };

  std::vector<const Rule*> rules_;
  mutable std::vector<Root> by_root_;
  mutable std::unordered_map<std::uint64_t, std::vector<const Rule*>> by_root_and_operands_;
  mutable std::vector<Memo> memos_;  ///< by the hash of the neighbourhood; a newer one evicts an older one
  mutable const Capabilities* capabilities_of_memos_ = nullptr;
  mutable std::size_t lookups_ = 0;
  mutable int reach_;
};

/// The rules of these phases whose `phase` condition holds, phase by phase.
[[nodiscard]] std::vector<const Rule*> rules_of(const Library& library, std::initializer_list<Phase> phases,
                                                const Capabilities& capabilities);
/// `rules`, followed by the definitions of the PyTorch ops, or of all ops if `composites_too`.
[[nodiscard]] std::vector<const Rule*> with_definitions(std::vector<const Rule*> rules, const Library& library,
                                                        bool composites_too);

}  // namespace rewrite
