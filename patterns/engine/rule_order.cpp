#include "patterns/engine/rule_order.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

namespace rewrite {
namespace {

/// Ranks compare as decimals do: one more digit puts a rule just before or just after the rule with the shorter rank.
using Rank = std::vector<std::int64_t>;

bool ranks_before(const Rank& a, const Rank& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  return (in_a == a.end() ? 0 : *in_a) < (in_b == b.end() ? 0 : *in_b);
}

class Ranking {
 public:
  Ranking(const std::vector<const Rule*>& earlier, const std::deque<Rule>& added) : earlier_(earlier.size()) {
    for (const Rule* rule : earlier) entries_.push_back({rule, {0, std::ssize(entries_)}, true});
    for (const Rule& rule : added) entries_.push_back({&rule});
    std::ranges::stable_sort(this->added(), std::greater(), [](const Entry& entry) { return entry.rule->priority; });
    for (Entry& entry : entries_) {
      if (!entry.rule->is_definition && !entry.rule->is_claim) by_name_[entry.rule->name.text()].push_back(&entry);
    }
  }

  std::vector<const Rule*> sorted(const std::function<std::int64_t(const Rule&)>& priority_of) && {
    for (Entry& entry : added()) {
      entry.rank = entry.rule->version == 1 ? rank_by_priority(entry, priority_of) : rank_by_tier(entry);
      if (!entry.rule->is_definition && !entry.rule->is_claim) override_with(entry);
    }
    for (Entry& entry : added()) move(entry, 0);
    for (const Entry& entry : added()) verify(entry);
    std::erase_if(entries_, [](const Entry& entry) { return entry.is_overridden; });
    std::ranges::stable_sort(entries_, ranks_before, &Entry::rank);
    std::vector<const Rule*> rules(entries_.size());
    std::ranges::transform(entries_, rules.begin(), &Entry::rule);
    return rules;
  }

 private:
  struct Entry {
    const Rule* rule;
    Rank rank;
    bool is_placed = false;
    bool is_overridden = false;
  };

  std::span<Entry> added() { return std::span(entries_).subspan(earlier_); }
  [[nodiscard]] bool is_added(const Entry& entry) const { return &entry >= entries_.data() + earlier_; }

  /// Rules that land beside the same one keep their order.
  [[nodiscard]] Rank beside(Rank rank, const Entry& entry, bool after) const {
    rank.push_back(&entry - entries_.data() + (after ? 1 : -std::ssize(entries_)));
    return rank;
  }

  [[nodiscard]] Rank rank_by_tier(const Entry& entry) const {
    const Order::Tier tier = entry.rule->order.tier;
    return {tier == Order::Tier::First ? -2 : tier == Order::Tier::Last ? 1 : -1, &entry - entries_.data()};
  }

  Rank rank_by_priority(const Entry& entry, const std::function<std::int64_t(const Rule&)>& priority_of) const {
    const Rule& rule = *entry.rule;
    Rank rank = rank_by_tier(entry);
    if (rule.priority < 0) rank.front() = 1;
    for (const Entry& rival : std::span(entries_).first(earlier_)) {
      if (!compete(rule, *rival.rule)) continue;
      const bool outranks = priority_of(*rival.rule) > rule.priority;
      if (rule.priority >= 0 && outranks) rank = beside(rival.rank, entry, true);
      if (rule.priority < 0 && !outranks) return beside(rival.rank, entry, false);
    }
    return rank;
  }

  void override_with(Entry& entry) {
    const Rule& rule = *entry.rule;
    if (rule.version > 1 && !rule.order.overrides) return;
    const Entry* overridden = nullptr;
    for (Entry* namesake : by_name_[rule.name.text()]) {
      if (is_added(*namesake)) continue;
      namesake->is_overridden = true;
      if (overridden == nullptr) overridden = namesake;
    }
    if (rule.version == 1) return;
    if (overridden == nullptr) throw unknown_rule(rule.name.text(), rule.span(), " to override");
    if (rule.order.tier == Order::Tier::Plain) entry.rank = beside(overridden->rank, entry, false);
  }

  [[nodiscard]] Error unknown_rule(std::string_view name, Span span, std::string_view purpose) const {
    std::vector<std::string_view> names;
    for (const Entry& entry : entries_) {
      if (entry.rule->name.text() != name) names.push_back(entry.rule->name.text());
    }
    return error("there is no rule `{}`{}", name, purpose).at(span).with_help(did_you_mean(name, names));
  }

  /// The other rules that the entry's own names mean.
  [[nodiscard]] std::vector<Entry*> named(const Entry& entry, const Token& name) const {
    const auto found = by_name_.find(name.text());
    std::vector<Entry*> rivals = found == by_name_.end() ? std::vector<Entry*>() : found->second;
    std::erase_if(rivals, [&](const Entry* rival) {
      return rival->is_overridden || (is_added(*rival) && rival->rule->name == entry.rule->name);
    });
    if (rivals.empty()) throw unknown_rule(name.text(), name.span, "");
    return rivals;
  }

  void move(Entry& entry, int depth) {
    if (std::exchange(entry.is_placed, true)) return;
    if (depth == kMaxNesting)
      throw error("this order depends on more than {} others in a row", kMaxNesting).at(entry.rule->span());
    for (const bool after : {true, false}) {
      for (const Token& name : after ? entry.rule->order.after : entry.rule->order.before) {
        for (Entry* rival : named(entry, name)) {
          move(*rival, depth + 1);
          if (ranks_before(entry.rank, rival->rank) == after) entry.rank = beside(rival->rank, entry, after);
        }
      }
    }
  }

  void verify(const Entry& entry) const {
    const Rule& rule = *entry.rule;
    for (const bool after : {true, false}) {
      for (const Token& name : after ? rule.order.after : rule.order.before) {
        for (const Entry* rival : named(entry, name)) {
          if (leader_of(rival->rule->phase.value()) != leader_of(rule.phase.value())) {
            throw error("`{}` is in the phase `{}`, and order holds only within one", name.text(),
                        to_string(*rival->rule->phase))
                .at(name.span);
          }
          if (ranks_before(entry.rank, rival->rank) != after) continue;
          throw error("`{}` can't come {} `{}`", rule.name.text(), after ? "after" : "before", name.text())
              .at(name.span)
              .with_note("that contradicts another `before` or `after`");
        }
      }
    }
  }

  std::size_t earlier_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, std::vector<Entry*>> by_name_;
};

}  // namespace

bool compete(const Rule& a, const Rule& b) {
  return a.phase && b.phase && leader_of(*a.phase) == leader_of(*b.phase) &&
         std::ranges::any_of(a.roots, [&](const OpDef* op) { return b.is_rooted_at(*op); });
}

std::vector<const Rule*> merged_order(const std::vector<const Rule*>& earlier, const std::deque<Rule>& added,
                                      const std::function<std::int64_t(const Rule&)>& priority_of) {
  return Ranking(earlier, added).sorted(priority_of);
}

}  // namespace rewrite
