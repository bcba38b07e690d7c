// The words of version 2 that give rules the places that their priorities gave them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "patterns/tools/upgrade.hpp"

namespace rewrite {

/// Starts with next to no words, and adds one wherever the converted files then have two rivals the wrong way round.
class OrderWords {
 public:
  /// `old` has loaded the formatted files of version 1, and must outlive this.
  OrderWords(const Library& old, const std::map<const SourceFile*, TextEdits>& converted);

  void add_to(TextEdits& edits, const SourceFile& file) const;
  /// Returns whether the order in `now` is right. Throws if it is not, and no word would help.
  [[nodiscard]] bool mend(const Library& now);

 private:
  struct Words {
    Span name;
    std::string_view tier;
    std::set<std::string> before;
    std::set<std::string> after;
    bool overrides = false;
  };
  /// The members of a family share one.
  using Key = std::pair<const SourceFile*, std::size_t>;

  static Key key_of(const Rule& rule) { return {rule.span().file, rule.span().offset}; }

  std::vector<const Rule*> rules_;  ///< in their old order
  std::map<Key, Words> words_;
};

}  // namespace rewrite
