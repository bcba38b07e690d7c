#include "patterns/tools/upgrade_order.hpp"

#include <algorithm>

#include "ir/support/words.hpp"
#include "patterns/engine/rule_order.hpp"

namespace rewrite {
namespace {

constexpr std::string_view kRuleWord = "rule";

/// Tells a rule, or a member of a family, in both versions of its file.
std::string identity_of(const Rule& rule) {
  return fmt::format("{} {} {}", rule.body.name, rule.root->name, rule.span().file->name);
}

bool are_rivals(const Rule& a, const Rule& b) { return a.name != b.name && compete(a, b); }

}  // namespace

OrderWords::OrderWords(const Library& old, const std::map<const SourceFile*, TextEdits>& converted)
    : rules_(old.rules()) {
  std::erase_if(rules_, [](const Rule* rule) { return rule->is_definition || rule->is_claim; });
  for (auto rule = rules_.begin(); rule != rules_.end(); ++rule) {
    const Rule& own = **rule;
    if (!converted.contains(own.span().file)) continue;
    const auto is_earlier = [&](const Rule* other) { return other->batch < own.batch; };
    const std::string_view tier = own.priority > 0 && std::none_of(rules_.begin(), rule, is_earlier) ? " first"
                                  : own.priority < 0 && std::none_of(rule, rules_.end(), is_earlier) ? " last"
                                                                                                     : "";
    const auto [entry, is_new] = words_.try_emplace(key_of(own), Words{own.span(), tier});
    if (entry->second.tier != tier) entry->second.tier = "";
    for (const Declarations& batch : old.batches()) {
      entry->second.overrides |= std::ranges::any_of(batch.rules, [&](const Rule& other) {
        return is_earlier(&other) && other.name == own.name && !other.is_definition && !other.is_claim;
      });
    }
  }
}

void OrderWords::add_to(TextEdits& edits, const SourceFile& file) const {
  for (const auto& [key, words] : words_) {
    if (key.first != &file) continue;
    const auto list = [](std::string_view word, const std::set<std::string>& names) {
      return names.empty() ? "" : fmt::format(" {} {}", word, joined(names));
    };
    edits.insert({words.name.offset + words.name.length, 0,
                  fmt::format("{}{}{}", words.tier, list("before", words.before), list("after", words.after))});
    if (words.overrides)
      edits.insert({file.text.rfind("\nrule", words.name.offset) + 1, kRuleWord.size(), "override rule"});
  }
}

bool OrderWords::mend(const Library& now) {
  std::map<std::string, std::size_t> places;
  for (const Rule* rule : now.rules()) places.emplace(identity_of(*rule), places.size());
  const Rule* stuck = nullptr;
  bool has_changed = false;
  for (auto rule = rules_.begin(); rule != rules_.end(); ++rule) {
    const auto own = words_.find(key_of(**rule));
    if (own == words_.end()) continue;
    Words& words = own->second;
    const auto is_ahead = [&](const Rule* other) {
      return places.at(identity_of(*other)) < places.at(identity_of(**rule));
    };
    const auto passed = std::find_if(std::make_reverse_iterator(rule), rules_.rend(),
                                     [&](const Rule* other) { return are_rivals(**rule, *other) && !is_ahead(other); });
    const auto passing = std::find_if(rule, rules_.end(), [&](const Rule* other) {
      return are_rivals(**rule, *other) && !words_.contains(key_of(*other)) && is_ahead(other);
    });
    if (passed != rules_.rend()) has_changed |= words.after.emplace((*passed)->body.name).second;
    if (passing != rules_.end())
      has_changed |=
          std::exchange(words.tier, " first") != " first" || words.before.emplace((*passing)->body.name).second;
    if (passed != rules_.rend() || passing != rules_.end()) stuck = *rule;
  }
  if (stuck == nullptr || has_changed) return stuck == nullptr;
  throw error("no `before` or `after` keeps the place of `{}`", stuck->body.name)
      .in(stuck->span().file->name)
      .with_help("if it is a family, split it");
}

}  // namespace rewrite
